#include "reader/recipe/buckets.h"

#include <algorithm>
#include <cmath>

#include "common/base/bytes.h"
#include "common/base/hash.h"
#include "reader/recipe/node.h"

namespace shardpack {
namespace {

constexpr size_t kMaxListedBuckets = 4096;

absl::Status CheckBucketSide(const char* name, int side, int least = 1) {
  if (side >= least && side <= kMaxStepSide) return absl::OkStatus();
  return InvalidArgument("the buckets' %s is %d; give a number from %d to %d", name, side, least,
                         kMaxStepSide);
}

// kohya's list: the largest square, and for each width the largest height, both ways round.
absl::StatusOr<std::vector<ImageSize>> ListGrid(const shardread::Bucketing& settings) {
  RETURN_IF_ERROR(CheckBucketSide("resolution", settings.resolution.height));
  RETURN_IF_ERROR(CheckBucketSide("resolution", settings.resolution.width));
  RETURN_IF_ERROR(CheckBucketSide("step", settings.step));
  RETURN_IF_ERROR(CheckBucketSide("min_side", settings.min_side, 0));
  RETURN_IF_ERROR(CheckBucketSide("max_side", settings.max_side, 0));
  const int area = PixelsOf(SizeOf(settings.resolution)), side = std::sqrt(area), step = settings.step;
  const int least = CeilDiv(settings.min_side > 0 ? settings.min_side : CeilDiv(side, 2), step) * step;
  const int most =
      (settings.max_side > 0 ? settings.max_side : std::min(2 * side, kMaxStepSide)) / step * step;
  const int square = std::min(most, side / step * step);
  if (square < least) {
    return InvalidArgument(
        "no bucket of at most %d pixels has sides from %d to %d in steps of %d; lower the step or min_side",
        area, least, most, step);
  }
  std::vector<ImageSize> shapes = {{square, square}};
  for (int width = least; width <= most; width += step) {
    const int height = std::min(most, area / width / step * step);
    if (height >= least) shapes.insert(shapes.end(), {{width, height}, {height, width}});
  }
  return shapes;
}

// The share of the image that stays, as a numerator and a denominator.
std::pair<int64_t, int64_t> KeptShare(ImageSize image, ImageSize bucket) {
  const int64_t one = int64_t{image.width} * bucket.height, other = int64_t{image.height} * bucket.width;
  return {std::min(one, other), std::max(one, other)};
}

bool Covers(ImageSize image, ImageSize bucket) {
  return image.width >= bucket.width && image.height >= bucket.height;
}

// Of buckets that crop equally, the largest that the image covers is best, or else the smallest.
bool FitsBetter(ImageSize image, ImageSize a, ImageSize b) {
  const auto [a_kept, a_whole] = KeptShare(image, a);
  const auto [b_kept, b_whole] = KeptShare(image, b);
  const auto rank = [&](ImageSize bucket) {
    return Covers(image, bucket) ? PixelsOf(bucket) : -PixelsOf(bucket);
  };
  return std::pair(__int128_t{a_kept} * b_whole, rank(a)) > std::pair(__int128_t{b_kept} * a_whole, rank(b));
}

}  // namespace

absl::StatusOr<BucketShapes> BucketShapes::Make(const shardread::Bucketing& settings) {
  if (!(settings.flip_chance >= 0 && settings.flip_chance <= 1))
    return InvalidArgument("the buckets' chance of a flip is %g; give a number from 0 to 1",
                           settings.flip_chance);
  using shardread::Interpolation;
  if (settings.interpolation < Interpolation::kBilinear || settings.interpolation > Interpolation::kLanczos)
    return InvalidArgument("the buckets' interpolation is %d; give one of shardread::Interpolation",
                           static_cast<int>(settings.interpolation));
  BucketShapes shapes;
  shapes.upscale_ = settings.upscale;
  for (const shardread::Size size : settings.sizes) {
    RETURN_IF_ERROR(CheckBucketSide("height", size.height));
    RETURN_IF_ERROR(CheckBucketSide("width", size.width));
    shapes.listed_.push_back(SizeOf(size));
  }
  if (settings.sizes.empty()) {
    ASSIGN_OR_RETURN(shapes.listed_, ListGrid(settings));
    if (!settings.upscale) shapes.step_ = settings.step;
  }
  std::vector<ImageSize>& listed = shapes.listed_;
  std::ranges::sort(listed, IsLower);
  listed.erase(std::unique(listed.begin(), listed.end()), listed.end());
  if (listed.size() <= kMaxListedBuckets) return shapes;
  return InvalidArgument("there are %d buckets, and the limit is %d; raise the step, or give fewer sizes",
                         listed.size(), kMaxListedBuckets);
}

std::optional<ImageSize> BucketShapes::For(ImageSize image) const {
  std::optional<ImageSize> best;
  for (const ImageSize bucket : listed_) {
    const bool is_allowed = upscale_ || step_ > 0 || Covers(image, bucket);
    if (is_allowed && (!best || FitsBetter(image, bucket, *best))) best = bucket;
  }
  if (!best || step_ == 0) return best;
  const ImageSize own{std::min(best->width, image.width / step_ * step_),
                      std::min(best->height, image.height / step_ * step_)};
  return PixelsOf(own) > 0 ? std::optional(own) : std::nullopt;
}

uint64_t BucketShapes::Fingerprint() const {
  return Hash({reinterpret_cast<const char*>(listed_.data()), listed_.size() * sizeof(ImageSize)},
              2 * step_ + upscale_);
}

double CroppedShare(ImageSize image, ImageSize bucket) {
  const auto [kept, whole] = KeptShare(image, bucket);
  return 1 - static_cast<double>(kept) / whole;
}

absl::StatusOr<std::vector<Operation>> DrawCover(const shardread::Bucketing& settings, ImageSize image,
                                                 ImageSize bucket, Random random) {
  // Halves are rounded up, as kohya does.
  const auto scaled = [](int64_t side, int64_t to, int64_t from) {
    return (2 * side * to + from) / (2 * from);
  };
  const int64_t width = std::max<int64_t>(bucket.width, scaled(image.width, bucket.height, image.height));
  const int64_t height = std::max<int64_t>(bucket.height, scaled(image.height, bucket.width, image.width));
  if (std::max(width, height) >= kEndlessSide)
    return Unsupported("its %dx%d pixels are too long to cover a bucket", image.width, image.height);
  const ImageSize covering{static_cast<int>(width), static_cast<int>(height)};

  const bool flips = random.Uniform() < settings.flip_chance;
  const auto offset = [&](int excess) -> int {
    return settings.center_crop ? Round(excess / 2.0) : random.Below(excess + 1);
  };
  Box box{offset(covering.width - bucket.width), offset(covering.height - bucket.height), bucket.width,
          bucket.height};
  // diffusers flips first. Mirroring the box instead gives the same pixels, and a decoder does it on the way.
  if (flips) box.x = covering.width - box.width - box.x;

  std::vector<Operation> operations;
  if (covering != image)
    operations.emplace_back(op::Resize{covering, DrawFilter(settings.interpolation, random)});
  if (covering != bucket) operations.emplace_back(op::Crop{box});
  if (flips) operations.emplace_back(op::FlipHorizontally{});
  return operations;
}

}  // namespace shardpack
