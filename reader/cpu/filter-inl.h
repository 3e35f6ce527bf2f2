// Part of kernels.cc: operations on a pixel's neighbourhood.

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

// Pillow's SMOOTH: the centre counts five times and its eight neighbours once. The border stays.
void Smooth(const Raster& image, const Raster& out) {
  const hn::CappedTag<int16_t, kMaxBytes / 2> shorts;
  const hn::Rebind<uint8_t, decltype(shorts)> narrow;
  const auto load = [&](const uint8_t* at) HWY_ATTR { return hn::PromoteTo(shorts, hn::LoadU(narrow, at)); };
  const auto three = [&](const uint8_t* at)
                         HWY_ATTR { return hn::Add(hn::Add(load(at - 3), load(at)), load(at + 3)); };
  const size_t stride = image.stride(), end = image.bytes() - stride - 3;
  uint8_t* smooth = out.data;
  const uint8_t* sharp = image.data;
  for (size_t i = stride + 3; i < end; i += hn::Lanes(shorts)) {
    const uint8_t* at = sharp + i;
    const auto nine = hn::Add(hn::Add(three(at - stride), three(at)), three(at + stride));
    const auto sum = hn::Add(hn::Add(nine, hn::ShiftLeft<2>(load(at))), hn::Set(shorts, 13 / 2));
    hn::StoreU(hn::DemoteTo(narrow, hn::MulHigh(sum, hn::Set(shorts, 65536 / 13 + 1))), narrow, smooth + i);
  }
  std::memcpy(smooth, sharp, stride + 3);
  for (size_t i = 2 * stride - 3; i < end; i += stride) std::memcpy(smooth + i, sharp + i, 6);
  std::memcpy(smooth + end, sharp + end, stride + 3);
}

void Sharpen(const Raster& image, float factor, KernelBuffer<uint8_t>& workspace) {
  if (image.width < 3 || image.height < 3) return;
  uint8_t* smooth = workspace.Reserve(image.bytes());
  Smooth(image, {smooth, image.width, image.height});
  uint8_t* sharp = image.data;
  for (size_t i = 0, end = image.bytes(); i < end; i += hn::Lanes(Floats()))
    StoreFloats(Blend(LoadFloats(smooth + i), LoadFloats(sharp + i), Float(factor)), sharp + i);
}

// Pillow makes its Gaussian of three passes of this filter along each axis, and rounds after each.
struct BoxFilter {
  static constexpr int kPasses = 3;

  // The extended box of Gwosdek et al., "Theoretical foundations of Gaussian convolution by extended box
  // filtering", in Pillow's precision.
  explicit BoxFilter(float deviation) {
    const float variance = deviation * deviation / kPasses;
    const auto length = static_cast<float>(std::sqrt(12.0 * variance + 1));
    const float whole = std::floor((length - 1) / 2);
    const float excess = (2 * whole + 1) * (whole * (whole + 1) - 3 * variance);
    const float radius = whole + excess / (6 * (variance - (whole + 1) * (whole + 1)));
    reach = static_cast<int>(radius) + 1;
    inner = static_cast<uint32_t>((1 << 24) / (2 * radius + 1));
    outer = ((1 << 24) - (2 * reach - 1) * inner) / 2;
  }

  int reach;              // The distance of the outermost two pixels.
  uint32_t inner, outer;  // The weights, out of 2^24, of each inner pixel and each outermost one.
};

// Calls `store(levels, i)` with the filter's result for the rows `tap(-reach)` to `tap(reach)`.
template <int kReach, typename Tap, typename Store>
HWY_INLINE void BoxPass(BoxFilter box, size_t count, const Tap& tap, const Store& store) {
  const int reach = kReach != 0 ? kReach : box.reach;
  for (size_t i = 0; i < count; i += hn::Lanes(Ints())) {
    const auto load = [&](int k) HWY_ATTR { return hn::BitCast(Words(), hn::LoadU(Ints(), tap(k) + i)); };
    auto inner = load(0);
    for (int k = 1; k < reach; ++k) inner = hn::Add(inner, hn::Add(load(-k), load(k)));
    const auto outer = hn::Add(load(-reach), load(reach));
    const auto sum =
        hn::Add(hn::Mul(inner, hn::Set(Words(), box.inner)), hn::Mul(outer, hn::Set(Words(), box.outer)));
    store(hn::BitCast(Ints(), hn::ShiftRight<24>(hn::Add(sum, hn::Set(Words(), 1 << 23)))), i);
  }
}

// Streams rows through all six passes. Each vertical pass reads from a ring of the previous pass's rows.
// kReach is box.reach as a constant, or 0 to read it at run time.
template <int kReach>
void BlurRows(const Raster& image, BoxFilter box, KernelBuffer<int32_t>& workspace) {
  const int reach = kReach != 0 ? kReach : box.reach, height = image.height;
  const int ring_rows = std::min(2 * reach + 1, height);
  const size_t count = image.stride(), row_size = hwy::RoundUpTo(count, kMaxSlots);
  const size_t margin = hwy::RoundUpTo(3 * reach, kMaxSlots), line_size = row_size + 2 * margin;
  int32_t* memory = workspace.Reserve(2 * line_size + BoxFilter::kPasses * ring_rows * row_size);
  int32_t* const lines[] = {memory + margin, memory + margin + line_size};
  const auto ring_row = [&](int pass, int y) {
    return memory + 2 * line_size + (pass * ring_rows + std::clamp(y, 0, height - 1) % ring_rows) * row_size;
  };
  const auto into = [](int32_t* row) HWY_ATTR {
    return [row](IntVec levels, size_t i) HWY_ATTR { hn::Store(levels, Ints(), row + i); };
  };

  const auto blur_across = [&](int y) HWY_ATTR {
    const uint8_t* source = image.row(y);
    for (size_t i = 0; i < count; i += hn::Lanes(Ints()))
      hn::Store(LoadInts(source + i), Ints(), lines[0] + i);
    for (int pass = 0; pass < BoxFilter::kPasses; ++pass) {
      int32_t* line = lines[pass % 2];
      for (int i = 0; i < 3 * reach; ++i) {
        line[-1 - i] = line[2 - i];
        line[count + i] = line[count + i - 3];
      }
      int32_t* out = pass + 1 < BoxFilter::kPasses ? lines[1 - pass % 2] : ring_row(0, y);
      BoxPass<kReach>(
          box, count, [line](int k) { return line + 3 * k; }, into(out));
    }
  };

  const auto blur_down = [&](int pass, int y) HWY_ATTR {
    std::array<const int32_t*, 2 * (kReach != 0 ? kReach : kMaxBlurRadius + 1) + 1> rows;
    for (int k = -reach; k <= reach; ++k) rows[reach + k] = ring_row(pass, y + k);
    const auto tap = [&](int k) { return rows[reach + k]; };
    if (pass + 1 < BoxFilter::kPasses) return BoxPass<kReach>(box, count, tap, into(ring_row(pass + 1, y)));
    // The last vector writes up to 7 bytes into later rows. Those have been read, even if one pixel wide.
    uint8_t* out = image.row(y);
    BoxPass<kReach>(box, count, tap, [out](IntVec levels, size_t i) HWY_ATTR { StoreInts(levels, out + i); });
  };

  for (int y = 0; y < height + BoxFilter::kPasses * reach; ++y) {
    if (y < height) blur_across(y);
    for (int pass = 0; pass < BoxFilter::kPasses; ++pass) {
      const int ready = y - (pass + 1) * reach;
      if (ready >= 0 && ready < height) blur_down(pass, ready);
    }
  }
}

void Blur(const Raster& image, float radius, KernelBuffer<int32_t>& workspace) {
  const BoxFilter box(std::min<float>(radius, kMaxBlurRadius));
  if (box.reach == 1) return BlurRows<1>(image, box, workspace);
  if (box.reach == 2) return BlurRows<2>(image, box, workspace);
  BlurRows<0>(image, box, workspace);
}

// The weights of a Gaussian from its centre outwards, without those that are too small to change a float sum.
struct HalfKernel {
  explicit HalfKernel(const op::Blur& blur) {
    const auto height = [&](int k) {
      return k == 0 ? 1 : std::exp(-0.5 * k * k / (blur.sigma * blur.sigma));
    };
    while (reach < blur.kernel_size / 2 && height(reach + 1) > 1e-8) ++reach;
    double total = 1;
    for (int k = 1; k <= reach; ++k) total += 2 * height(k);
    for (int k = 0; k <= reach; ++k) weights[k] = static_cast<float>(height(k) / total);
  }

  int reach = 0;
  std::array<float, kMaxBlurKernel / 2 + 1> weights{};
};

template <int kReach>
void ConvolveRows(const HalfKernel kernel, const Raster in, const Raster out,
                  KernelBuffer<float>& workspace) {
  const int reach = kReach != 0 ? kReach : kernel.reach;
  const size_t count = in.stride(), margin = hwy::RoundUpTo(3 * reach, kMaxSlots);
  float* const line = workspace.Reserve(count + 2 * margin) + margin;
  std::array<const uint8_t*, kReach != 0 ? 2 * kReach + 1 : kMaxBlurKernel> rows;
  for (int y = 0; y < in.height; ++y) {
    for (int k = -reach; k <= reach; ++k) rows[reach + k] = in.row(Reflect(y + k, in.height));
    for (size_t i = 0; i < count; i += hn::Lanes(Floats())) {
      auto sum = hn::Mul(LoadFloats(rows[reach] + i), Float(kernel.weights[0]));
      for (int k = 1; k <= reach; ++k) {
        const auto pair = hn::Add(LoadInts(rows[reach - k] + i), LoadInts(rows[reach + k] + i));
        sum = hn::Add(sum, hn::Mul(ToFloats(pair), Float(kernel.weights[k])));
      }
      hn::Store(sum, Floats(), line + i);
    }
    for (int k = 1; k <= reach; ++k) {
      for (const int x : {-k, in.width - 1 + k})
        std::copy_n(line + 3 * Reflect(x, in.width), 3, line + 3 * x);
    }
    uint8_t* const row = out.row(y);
    for (size_t i = 0; i < count; i += hn::Lanes(Floats())) {
      const auto at = [&](int k) HWY_ATTR { return hn::LoadU(Floats(), line + i + 3 * k); };
      auto sum = hn::Mul(at(0), Float(kernel.weights[0]));
      for (int k = 1; k <= reach; ++k)
        sum = hn::Add(sum, hn::Mul(hn::Add(at(-k), at(k)), Float(kernel.weights[k])));
      StoreInts(Nearest(sum), row + i);
    }
  }
}

void BlurWithKernel(const op::Blur& blur, const Raster& in, const Raster& out,
                    KernelBuffer<float>& workspace) {
  const HalfKernel kernel(blur);
  if (kernel.reach == 4) return ConvolveRows<4>(kernel, in, out, workspace);
  ConvolveRows<0>(kernel, in, out, workspace);
}

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
