#include "reader/cpu/cpu_renderer.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <utility>

#include "common/base/bytes.h"
#include "reader/cpu/transformer.h"

namespace shardpack {
namespace {

// In 16 bits throughout, which compilers vectorise on any processor. The sum has 8 fractional bits.
void Blend(const uint8_t* own, const uint8_t* partner, size_t count, uint16_t partner_weight,
           uint8_t* __restrict out) {
  const auto weigh = [partner_weight](uint16_t level) {
    return static_cast<uint16_t>(static_cast<uint32_t>(level) * partner_weight >> 16);
  };
  for (size_t i = 0; i < count; ++i) {
    const auto a = static_cast<uint16_t>(own[i] << 8), b = static_cast<uint16_t>(partner[i] << 8);
    out[i] = static_cast<uint16_t>(a - weigh(a) + weigh(b) + 128) >> 8;
  }
}

// All three are packed RGB, and `out` is apart from the others.
void MixImages(const Mix& mix, ImageSize image, const uint8_t* own, const uint8_t* partner, uint8_t* out) {
  const size_t stride = size_t{3} * image.width, bytes = stride * image.height;
  if (!mix.cut)
    return Blend(own, partner, bytes, std::min(std::lround((1 - mix.own_share) * 65536), 65535L), out);
  std::memcpy(out, own, bytes);
  for (int y = mix.cut->y; y < mix.cut->y + mix.cut->height; ++y) {
    const size_t start = y * stride + size_t{3} * mix.cut->x;
    std::memcpy(out + start, partner + start, size_t{3} * mix.cut->width);
  }
}

class CpuRenderer final : public Renderer {
 public:
  absl::StatusOr<ImageHeader> ReadHeader(std::string_view encoded) override {
    return transformer_.ReadHeader(encoded);
  }

  void Render(std::span<const ImageJob> jobs, std::span<absl::Status> results) override {
    for (size_t i = 0; i < jobs.size(); i += jobs[i].mix ? 2 : 1) {
      if (jobs[i].mix) {
        RenderPair(jobs.subspan(i, 2), results.subspan(i, 2));
      } else if (jobs[i].mask_bytes > 0) {
        results[i] = transformer_.TransformMask(jobs[i]);
      } else {
        results[i] = RenderOne(jobs[i]);
        // A sample of several images counts once.
        if (i == 0) seek_point_count_ += transformer_.used_seek_points();
      }
    }
  }

  uint64_t MemoryFor(const ImageJob& job) const override {
    // A progressive JPEG's coefficients take up to 8 bytes a pixel. A canvas holds its image twice.
    constexpr int kWholeImage = 3 + 8, kTurning = 3, kCanvas = 2 * 3;
    const bool is_turned = job.header.orientation != 1;
    int bytes = (is_turned ? kTurning : 0) + (job.seek_points.empty() ? kWholeImage : 0);
    bytes += job.mask_bytes > 0 ? 3 * sizeof(int32_t) : 0;
    for (const ViewJob& view : job.views) {
      const auto first_other = std::ranges::find_if_not(
          view.operations, [](const Operation& each) { return std::holds_alternative<op::Crop>(each); });
      if (first_other != view.operations.end() && !std::holds_alternative<op::Resize>(*first_other))
        bytes += kCanvas;
    }
    return uint64_t{1} * bytes * job.header.stored.width * job.header.stored.height;
  }

  void FreeMemory() override { transformer_.FreeMemory(); }

  int TakeSeekPointCount() override { return std::exchange(seek_point_count_, 0); }

 private:
  absl::Status RenderOne(const ImageJob& job) {
    targets_.clear();
    for (const ViewJob& view : job.views)
      targets_.push_back(view.size == view.shape ? view.images->Target(job.image) : nullptr);
    RETURN_IF_ERROR(transformer_.Transform(job, targets_));
    for (size_t i = 0; i < job.views.size(); ++i) {
      const ViewJob& view = job.views[i];
      const auto [width, height] = view.size;
      if (view.size == view.shape) {
        view.images->Commit(job.image, transformer_.pixels(i), view.erasures);
      } else {
        view.images->CommitPadded(job.image, {transformer_.pixels(i), width, height, size_t{3} * width});
      }
    }
    return absl::OkStatus();
  }

  void RenderPair(std::span<const ImageJob> pair, std::span<absl::Status> results) {
    const ImageSize size = pair[0].views[0].size;
    const size_t bytes = size_t{3} * size.width * size.height;
    for (const int side : {0, 1}) {
      uint8_t* const target = unmixed_[side].Reserve(bytes);
      results[side] = transformer_.Transform(pair[side], {&target, 1});
      seek_point_count_ += transformer_.used_seek_points();
      if (results[side].ok() && transformer_.pixels(0) != target)
        std::memcpy(target, transformer_.pixels(0), bytes);
    }
    if (!results[0].ok() || !results[1].ok()) return;
    for (const int side : {0, 1}) {
      const ImageJob& job = pair[side];
      const ViewJob& view = job.views[0];
      uint8_t* out = view.images->Target(job.image);
      if (out == nullptr) out = mixed_.Reserve(bytes);
      MixImages(*job.mix, size, unmixed_[side].data(), unmixed_[1 - side].data(), out);
      view.images->Commit(job.image, out, view.erasures);
    }
  }

  Transformer transformer_;
  int seek_point_count_ = 0;
  std::vector<uint8_t*> targets_;
  std::array<Scratch<uint8_t>, 2> unmixed_;
  Scratch<uint8_t> mixed_;
};

}  // namespace

std::unique_ptr<Renderer> NewCpuRenderer() { return std::make_unique<CpuRenderer>(); }

}  // namespace shardpack
