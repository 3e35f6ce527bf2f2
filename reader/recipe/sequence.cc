// Sequence::Draw. The other methods each have a file of their own.
#include "reader/recipe/sequence.h"

#include <algorithm>
#include <cmath>
#include <span>

#include "reader/recipe/affine.h"
#include "reader/recipe/node.h"

namespace shardpack {
namespace {

namespace steps = shardread::steps;
using Kind = op::Adjust::Kind;
using shardread::Interpolation;

double Within(const shardread::Range& range, Random& random) {
  return random.Uniform(range.least, range.most);
}

ImageSize DrawSize(const steps::RandomResize& step, ImageSize image, Random& random) {
  using Rounding = steps::RandomResize::Rounding;
  const double wanted = step.short_sides[random.Below(step.short_sides.size())],
               scale = Within(step.scale, random);
  const double shorter = std::min(image.width, image.height), longer = std::max(image.width, image.height);
  const double limit = step.max_side * scale;
  const double exact =
      limit > 0 && longer / shorter * wanted * scale > limit ? limit * shorter / longer : wanted * scale;
  double short_side = std::floor(exact + 0.5), long_side = std::floor(exact * longer / shorter + 0.5);
  if (step.rounding != Rounding::kNearest) {
    short_side = Round(exact);
    if (short_side == shorter) return image;
    long_side = std::floor((step.rounding == Rounding::kDetr ? short_side : exact) * longer / shorter);
    // An image so long that its short side is lost.
    if (short_side == 0) long_side = limit;
  }
  const auto side = [](double pixels) {
    return static_cast<int>(std::clamp<double>(pixels, 1, kEndlessSide));
  };
  return image.width < image.height ? ImageSize{side(short_side), side(long_side)}
                                    : ImageSize{side(long_side), side(short_side)};
}

Box DrawBox(const steps::RandomResizedCrop& step, ImageSize image, Random& random) {
  const auto [width, height] = image;
  const auto [narrowest, widest] = step.ratio;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = static_cast<double>(width) * height * Within(step.scale, random);
    const double ratio = std::exp(random.Uniform(std::log(narrowest), std::log(widest)));
    Box box{.width = Round(std::sqrt(area * ratio)), .height = Round(std::sqrt(area / ratio))};
    if (box.width < 1 || box.width > width || box.height < 1 || box.height > height) continue;
    box.y = random.Below(height - box.height + 1);
    box.x = random.Below(width - box.width + 1);
    return box;
  }
  Box box{.width = width, .height = height};
  const double ratio = static_cast<double>(width) / height;
  if (ratio < narrowest) box.height = std::max(1, Round(width / narrowest));
  if (ratio > widest) box.width = std::max(1, Round(height * widest));
  box.x = (width - box.width) / 2;
  box.y = (height - box.height) / 2;
  return box;
}

bool ChangesNothing(const op::Adjust& adjust) {
  switch (adjust.kind) {
    case Kind::kBrightness:
    case Kind::kContrast:
    case Kind::kSaturation:
    case Kind::kSharpness:
      return adjust.amount == 1;
    case Kind::kPosterize:
      return adjust.amount >= 8;
    case Kind::kSolarize:
      return adjust.amount >= 256;
    case Kind::kSolarizeAdd:
    case Kind::kBlur:
      return adjust.amount == 0;
    default:  // Even a hue of 0 changes pixels, since Pillow's round trip through HSV is lossy.
      return false;
  }
}

// Draws the operations for one image.
class Drawing {
 public:
  Drawing(ImageSize image, Random frame, std::vector<Operation>& operations)
      : size_(image), frame_(frame), operations_(operations) {}

  void Draw(std::span<const Node> nodes, Random& random) {
    for (const Node& node : nodes) {
      if (too_large_) return;
      VisitStep(node.step, [&](const auto& held) { Draw(held, node, random); });
    }
  }

  ImageSize size() const { return size_; }
  const std::optional<ImageSize>& too_large() const { return too_large_; }

 private:
  void Draw(const steps::RandomResizedCrop& step, const Node&, Random& random) {
    // DrawBox uses more or fewer random numbers depending on the size. If frames may differ in size, it gets
    // its own generator, so that later recipe steps still draw the same for every frame.
    if (frames_differ_) {
      Random own(Purpose::kAugment, {random.Next()});
      Crop(DrawBox(step, size_, own));
    } else {
      Crop(DrawBox(step, size_, random));
    }
    Resize(SizeOf(step.size), DrawFilter(step.interpolation, random));
  }

  void Draw(const steps::Resize& step, const Node&, Random& random) {
    Resize(WithShortSide(size_, step.short_side), DrawFilter(step.interpolation, random));
  }

  void Draw(const steps::RandomResize& step, const Node&, Random& random) {
    const ImageSize size = DrawSize(step, size_, random);
    Resize(size, DrawFilter(step.interpolation, random));
  }

  void Draw(const steps::ResizeTo& step, const Node&, Random& random) {
    Resize(SizeOf(step.size), DrawFilter(step.interpolation, random));
  }

  void Draw(const steps::CenterCrop& step, const Node&, Random&) {
    const auto [width, height] = SizeOf(step.size);
    const auto [columns, rows] = Lacking(step.size);
    // Cropping first gives the same pixels, and lets a decoder skip the others.
    Crop({Round(std::max(0, size_.width - width) / 2.0), Round(std::max(0, size_.height - height) / 2.0),
          width - columns, height - rows});
    Pad({columns / 2, rows / 2, (columns + 1) / 2, (rows + 1) / 2, false, step.fill});
  }

  void Draw(const steps::RandomCrop& step, const Node&, Random& random) {
    const bool reflect = step.padding_mode == shardread::PaddingMode::kReflect;
    Pad({step.padding, step.padding, step.padding, step.padding, reflect, step.fill});
    const auto [columns, rows] = Lacking(step.size);
    Pad({columns, rows, columns, rows, reflect, step.fill});
    Box box{.width = step.size.width, .height = step.size.height};
    box.y = random.Below(size_.height - box.height + 1);
    box.x = random.Below(size_.width - box.width + 1);
    Crop(box);
  }

  void Draw(const steps::RandomSizeCrop& step, const Node&, Random& random) {
    const auto side = [&](int least, int most, int own) {
      least = std::min(least, own);
      return least + static_cast<int>(random.Below(std::min(most, own) - least + 1));
    };
    Box box{.width = side(step.min_size.width, step.max_size.width, size_.width),
            .height = side(step.min_size.height, step.max_size.height, size_.height)};
    const double share = random.Uniform();
    const auto offset = [&](int excess) -> int {
      return step.diagonal ? Round(excess * share) : random.Below(excess + 1);
    };
    box.y = offset(size_.height - box.height);
    box.x = offset(size_.width - box.width);
    Crop(box);
  }

  void Draw(const steps::PadTo& step, const Node&, Random&) {
    const auto [columns, rows] = Lacking(step.size);
    Crop({0, 0, step.size.width - columns, step.size.height - rows});
    Pad({0, 0, columns, rows, false, step.fill});
  }

  void Draw(const steps::RandomHorizontalFlip& step, const Node&, Random& random) {
    if (random.Uniform() < step.chance) Add(op::FlipHorizontally{});
  }

  void Draw(const steps::RandomVerticalFlip& step, const Node&, Random& random) {
    if (random.Uniform() < step.chance) Add(op::FlipVertically{});
  }

  void Draw(const steps::RandomAffine& step, const Node&, Random& random) {
    const auto shift = [&](double most) { return std::nearbyint(random.Uniform(-most, most)); };
    const Affine affine = {.degrees = Within(step.degrees, random),
                           .right = shift(step.translate.x * size_.width),
                           .down = shift(step.translate.y * size_.height),
                           .scale = Within(step.scale, random),
                           .shear = Within(step.shear, random)};
    Warp({AffineMatrix(size_, affine), DrawFilter(step.interpolation, random), step.fill});
  }

  void Draw(const steps::ColorJitter& step, const Node&, Random& random) {
    op::Adjust spreads[] = {{Kind::kBrightness, step.brightness},
                            {Kind::kContrast, step.contrast},
                            {Kind::kSaturation, step.saturation},
                            {Kind::kHue, step.hue}};
    random.Shuffle(std::begin(spreads), std::end(spreads));
    for (const auto [kind, spread] : spreads) {
      if (spread == 0) continue;
      Adjust({kind, kind == Kind::kHue ? random.Uniform(-spread, spread)
                                       : random.Uniform(std::max(0.0, 1 - spread), 1 + spread)});
    }
  }

  void Draw(const steps::Grayscale&, const Node&, Random&) { Adjust({Kind::kGrayscale}); }

  void Draw(const steps::Solarize& step, const Node&, Random&) {
    Adjust({Kind::kSolarize, static_cast<double>(step.threshold)});
  }

  void Draw(const steps::GaussianBlur& step, const Node&, Random& random) {
    const double radius = Within(step.radius, random);
    step.kernel_size == 0 ? Adjust({Kind::kBlur, radius}) : Add(op::Blur{radius, step.kernel_size});
  }

  void Draw(const steps::RandAugment& step, const Node& node, Random& random) {
    uint32_t taken = 0;
    for (int layer = 0; layer < node.policy.layers(); ++layer) {
      if (const auto drawn = node.policy.DrawLayer(size_, random, taken)) Augment(step, *drawn, random);
    }
  }

  void Draw(const steps::AutoAugment& step, const Node& node, Random& random) {
    for (const Operation& drawn : node.auto_policy.Draw(size_, random)) Augment(step, drawn, random);
  }

  void Draw(const steps::TrivialAugmentWide& step, const Node&, Random& random) {
    if (const auto drawn = DrawTrivialAugment(size_, random)) Augment(step, *drawn, random);
  }

  void Draw(const steps::RandomApply& step, const Node& node, Random& random) {
    if (random.Uniform() < step.chance) Draw(node.children, random);
  }

  void Draw(const steps::RandomChoice&, const Node& node, Random& random) {
    Draw(std::span(node.children).subspan(random.Below(node.children.size()), 1), random);
  }

  void Draw(const steps::EachFrame&, const Node& node, Random&) {
    frames_differ_ = true;
    Draw(node.children, frame_);
  }

  template <typename Step>
  void Augment(const Step& step, const Operation& drawn, Random& random) {
    if (const auto* warp = std::get_if<op::Warp>(&drawn))
      return Warp({warp->matrix, DrawFilter(step.interpolation, random), step.fill});
    Adjust(std::get<op::Adjust>(drawn));
  }

  ImageSize Lacking(shardread::Size wanted) const {
    return {std::max(0, wanted.width - size_.width), std::max(0, wanted.height - size_.height)};
  }

  void RequireRoom() {
    if (!too_large_ && PixelsOf(size_) > kMaxImagePixels) too_large_ = size_;
  }

  // Anything but a crop needs the whole image in memory.
  void Add(const Operation& operation) {
    RequireRoom();
    operations_.push_back(operation);
  }

  void Crop(const Box& box) {
    if (box == Box{0, 0, size_.width, size_.height}) return;
    operations_.emplace_back(op::Crop{box});
    size_ = {box.width, box.height};
    RequireRoom();
  }

  void Resize(ImageSize size, Filter filter) {
    if (size == size_) return;
    Add(op::Resize{size, filter});
    size_ = size;
    if (std::max(size.width, size.height) == kEndlessSide) RequireRoom();
  }

  void Pad(const op::Pad& pad) {
    if (pad.left + pad.top + pad.right + pad.bottom == 0) return;
    Add(pad);
    size_ = {pad.left + size_.width + pad.right, pad.top + size_.height + pad.bottom};
    RequireRoom();
  }

  void Warp(const op::Warp& warp) {
    if (warp.matrix != kIdentityMatrix) Add(warp);
  }

  void Adjust(const op::Adjust& adjust) {
    if (!ChangesNothing(adjust)) Add(adjust);
  }

  ImageSize size_;
  Random frame_;
  std::vector<Operation>& operations_;
  bool frames_differ_ = false;
  std::optional<ImageSize> too_large_;
};

}  // namespace

Filter DrawFilter(shardread::Interpolation interpolation, Random& random) {
  if (interpolation == Interpolation::kNearest) return Filter::kNearest;
  if (interpolation == Interpolation::kLanczos) return Filter::kLanczos;
  const bool bicubic = interpolation == Interpolation::kRandom ? random.Below(2) == 1
                                                               : interpolation == Interpolation::kBicubic;
  return bicubic ? Filter::kBicubic : Filter::kBilinear;
}

absl::StatusOr<ImageSize> Sequence::Draw(ImageSize image, Random clip, Random frame,
                                         std::vector<Operation>& operations) const {
  Drawing drawing(image, frame, operations);
  drawing.Draw(*nodes_, clip);
  if (const std::optional<ImageSize>& size = drawing.too_large()) {
    return Unsupported("the steps would enlarge its %dx%d pixels to %dx%d, which is more than %d in all",
                       image.width, image.height, size->width, size->height, kMaxImagePixels);
  }
  return drawing.size();
}

}  // namespace shardpack
