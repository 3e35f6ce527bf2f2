// Part of kernels.cc: Pillow's affine transform. Which pixels are filled is decided as Pillow does, in
// doubles. The others are interpolated in floats, and now and then come out one level from Pillow's.

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

// Pillow rounds down, so without this the rounding errors of floats would darken flat areas.
constexpr float kWarpBias = 0x1p-12f;

// A copy of an image whose edges are repeated as far as a filter reaches.
class Bordered {
 public:
  Bordered(const Raster& image, KernelBuffer<uint8_t>& workspace) : stride_(image.stride() + 6 * kBorder) {
    uint8_t* data = workspace.Reserve(stride_ * (image.height + 2 * kBorder));
    for (int y = 0; y < image.height + 2 * kBorder; ++y) {
      const uint8_t* source = image.row(std::clamp(y - kBorder, 0, image.height - 1));
      uint8_t* row = data + y * stride_;
      std::memcpy(row + 3 * kBorder, source, image.stride());
      for (int x = 0; x < kBorder; ++x) {
        std::memcpy(row + 3 * x, source, 3);
        std::memcpy(row + stride_ - 3 * (x + 1), source + image.stride() - 3, 3);
      }
    }
    origin_ = data + kBorder * stride_ + 3 * kBorder;
  }

  const uint8_t* at(ptrdiff_t x, ptrdiff_t y) const { return origin_ + y * stride_ + 3 * x; }
  ptrdiff_t stride() const { return stride_; }

 private:
  static constexpr int kBorder = 2;

  ptrdiff_t stride_;
  const uint8_t* origin_;
};

struct Columns {
  int begin, end;
};

// Narrows `columns` of row `y` to those that `line`, one row of the matrix, maps to within 0 to `length`.
Columns Inside(Columns columns, const double* line, int y, int length) {
  const double from_y = line[1] * (y + 0.5);
  // Positions are monotonic along a row, even after rounding, so a binary search finds the ends.
  const auto first_past = [&](double limit) {
    const auto past = [&](int x) {
      return (line[0] * (x + 0.5) + from_y + line[2] >= limit) == (line[0] >= 0);
    };
    int low = columns.begin, high = columns.end;
    if (low == high || past(low)) return low;
    if (!past(high - 1)) return high;
    while (low < high) {
      const int middle = low + (high - low) / 2;
      if (past(middle)) {
        high = middle;
      } else {
        low = middle + 1;
      }
    }
    return low;
  };
  const int start = first_past(0), stop = first_past(length);
  return {std::min(start, stop), std::max(start, stop)};
}

// A coordinate as a whole part and a fraction, since one float is too coarse far from the origin. Whole parts
// may wrap around, which cancels out when they are added.
struct Position {
  explicit Position(double value) {
    const double below = std::floor(value);
    whole = static_cast<int32_t>(static_cast<int64_t>(std::clamp(below, -0x1p62, 0x1p62)));
    fraction = static_cast<float>(value - below);
  }
  int32_t whole;
  float fraction;
};

// Computes one coordinate in the input image, as a part from the output's column plus a part from its row.
class Axis {
 public:
  static size_t Entries(int width) { return width + kMaxSlots; }

  Axis(const double* line, int length, int width, int32_t* wholes, float* fractions)
      : line_(line), length_(length), wholes_(wholes), fractions_(fractions) {
    for (size_t x = 0; x < Entries(width); ++x) {
      const Position position(line[0] * (x + 0.5));
      wholes[x] = position.whole;
      fractions[x] = position.fraction;
    }
  }

  // Counted from the first pixel's centre.
  Position OfRow(int y) const { return Position(line_[1] * (y + 0.5) + line_[2] - 0.5); }

  // For the columns from `x` on, stores the input pixel at or before each position. Returns the fractions.
  HWY_INLINE FloatVec Locate(Position row, size_t x, int32_t* pixels) const {
    const auto sum = hn::Add(hn::LoadU(Floats(), fractions_ + x), Float(row.fraction));
    const auto carry = hn::IfThenElseZero(hn::Ge(sum, Float(1)), Float(1));
    const auto whole = hn::Add(hn::Add(hn::LoadU(Ints(), wholes_ + x), Int(row.whole)), Truncate(carry));
    // Lanes past the end of a run may point anywhere.
    hn::StoreU(hn::Min(hn::Max(whole, Int(-1)), Int(length_ - 1)), Ints(), pixels);
    return hn::Sub(sum, carry);
  }

 private:
  const double* line_;
  int length_;
  const int32_t* wholes_;
  const float* fractions_;
};

// The weights of kTaps pixels in a line, for a position `t` past the last one of their first half. Pillow's
// cubic has a = -1 here, and -0.5 when resizing.
template <int kTaps>
HWY_INLINE void Weigh(FloatVec t, FloatVec& w0, FloatVec& w1, FloatVec& w2, FloatVec& w3) {
  const auto rest = hn::Sub(Float(1), t);
  if constexpr (kTaps == 2) {
    w0 = rest;
    w1 = t;
    w2 = w3 = Float(0);
  } else {
    const auto bend = hn::Neg(hn::Mul(t, rest));
    w0 = hn::Mul(bend, rest);
    w3 = hn::Mul(bend, t);
    w1 = hn::Sub(rest, w0);
    w2 = hn::Sub(t, w3);
  }
}

// Each lane gets the first three words at its place in `starts` plus `offset`. Gathering is slower.
HWY_INLINE void LoadWords(const uint8_t* const* starts, ptrdiff_t offset, WordVec& first, WordVec& second,
                          WordVec& third) {
#if HWY_TARGET == HWY_SCALAR || HWY_HAVE_SCALABLE
  uint32_t words[3][kMaxSlots];
  for (size_t lane = 0; lane < hn::Lanes(Words()); ++lane) {
    for (int i = 0; i < 3; ++i) std::memcpy(&words[i][lane], starts[lane] + offset + 4 * i, 4);
  }
  first = hn::LoadU(Words(), words[0]);
  second = hn::LoadU(Words(), words[1]);
  third = hn::LoadU(Words(), words[2]);
#else
  const auto load = [&](auto words, int lane) HWY_ATTR {
    const hn::Full128<uint8_t> block;
    const auto low = hn::LoadU(block, starts[lane] + offset);
    if constexpr (hn::MaxLanes(decltype(words)()) == 4) {
      return hn::BitCast(words, low);
    } else {
      const hn::Repartition<uint8_t, decltype(words)> both;
      return hn::BitCast(words, hn::Combine(both, hn::LoadU(block, starts[lane + 4] + offset), low));
    }
  };
  const Words words;
  const hn::Repartition<uint64_t, Words> pairs;
  const auto a = load(words, 0), b = load(words, 1), c = load(words, 2), d = load(words, 3);
  const auto front_ab = hn::BitCast(pairs, hn::InterleaveLower(words, a, b));
  const auto front_cd = hn::BitCast(pairs, hn::InterleaveLower(words, c, d));
  const auto back_ab = hn::BitCast(pairs, hn::InterleaveUpper(words, a, b));
  const auto back_cd = hn::BitCast(pairs, hn::InterleaveUpper(words, c, d));
  first = hn::BitCast(words, hn::InterleaveLower(pairs, front_ab, front_cd));
  second = hn::BitCast(words, hn::InterleaveUpper(pairs, front_ab, front_cd));
  third = hn::BitCast(words, hn::InterleaveLower(pairs, back_ab, back_cd));
#endif
}

// Byte kByte of the three words.
template <int kByte>
HWY_INLINE FloatVec ByteOf(WordVec first, WordVec second, WordVec third) {
  auto word = kByte < 4 ? first : kByte < 8 ? second : third;
  if constexpr (kByte % 4 != 0) word = hn::ShiftRight<kByte % 4 * 8>(word);
  if constexpr (kByte % 4 != 3) word = hn::And(word, hn::Set(Words(), 255));
  return ToFloats(hn::BitCast(Ints(), word));
}

template <int kTaps, int kChannel>
HWY_INLINE FloatVec BlendAcross(WordVec a, WordVec b, WordVec c, FloatVec w0, FloatVec w1, FloatVec w2,
                                FloatVec w3) {
  const auto two =
      hn::Add(hn::Mul(ByteOf<kChannel>(a, b, c), w0), hn::Mul(ByteOf<kChannel + 3>(a, b, c), w1));
  if constexpr (kTaps == 2) return two;
  return hn::Add(
      two, hn::Add(hn::Mul(ByteOf<kChannel + 6>(a, b, c), w2), hn::Mul(ByteOf<kChannel + 9>(a, b, c), w3)));
}

// Makes `count` pixels of row `y` from column `first` on, and may write past them.
template <int kTaps>
void WarpRun(const Bordered& source, const Axis& across, const Axis& down, int y, size_t first, size_t count,
             uint8_t* out) {
  constexpr int kBefore = kTaps / 2 - 1;
  const size_t lanes = hn::Lanes(Floats());
  const Position row_x = across.OfRow(y), row_y = down.OfRow(y);
  int32_t xs[kRunPixels], ys[kRunPixels];
  float past_x[kRunPixels], past_y[kRunPixels];
  for (size_t i = 0; i < count; i += lanes) {
    hn::StoreU(across.Locate(row_x, first + i, xs + i), Floats(), past_x + i);
    hn::StoreU(down.Locate(row_y, first + i, ys + i), Floats(), past_y + i);
  }
  const uint8_t* corner = source.at(-kBefore, -kBefore);
  const ptrdiff_t stride = source.stride();
  for (size_t i = 0; i < count; i += lanes) {
    const uint8_t* starts[kMaxSlots];
    for (size_t lane = 0; lane < lanes; ++lane)
      starts[lane] = corner + ys[i + lane] * stride + ptrdiff_t{3} * xs[i + lane];
    FloatVec x0, x1, x2, x3, y0, y1, y2, y3;
    Weigh<kTaps>(hn::LoadU(Floats(), past_x + i), x0, x1, x2, x3);
    Weigh<kTaps>(hn::LoadU(Floats(), past_y + i), y0, y1, y2, y3);
    auto red = Float(kWarpBias), green = red, blue = red;
#pragma GCC unroll 4
    for (int tap = 0; tap < kTaps; ++tap) {
      const auto weight = tap == 0 ? y0 : tap == 1 ? y1 : tap == 2 ? y2 : y3;
      WordVec a, b, c;
      LoadWords(starts, tap * stride, a, b, c);
      red = hn::Add(red, hn::Mul(weight, BlendAcross<kTaps, 0>(a, b, c, x0, x1, x2, x3)));
      green = hn::Add(green, hn::Mul(weight, BlendAcross<kTaps, 1>(a, b, c, x0, x1, x2, x3)));
      blue = hn::Add(blue, hn::Mul(weight, BlendAcross<kTaps, 2>(a, b, c, x0, x1, x2, x3)));
    }
    StorePixels(red, green, blue, out + 3 * i);
  }
}

// Makes `count` bytes by interpolating at the fraction `t` after each byte from `source` on. Neighbouring
// pixels are `step` bytes apart. It may write past the end.
template <int kTaps>
void SlideRun(const uint8_t* source, ptrdiff_t step, float t, size_t count, uint8_t* out) {
  FloatVec w0, w1, w2, w3;
  Weigh<kTaps>(Float(t), w0, w1, w2, w3);
  source -= (kTaps / 2 - 1) * step;
  for (size_t i = 0; i < count; i += hn::Lanes(Floats())) {
    const uint8_t* at = source + i;
    auto sum = hn::Add(hn::Mul(LoadFloats(at), w0), hn::Mul(LoadFloats(at + step), w1));
    if constexpr (kTaps == 4)
      sum = hn::Add(sum,
                    hn::Add(hn::Mul(LoadFloats(at + 2 * step), w2), hn::Mul(LoadFloats(at + 3 * step), w3)));
    StoreFloats(hn::Add(sum, Float(kWarpBias)), out + i);
  }
}

template <int kTaps>
void WarpRows(const op::Warp& warp, const Raster& image, KernelMemory& memory) {
  const Bordered source(image, memory.bytes);
  const double* matrix = warp.matrix.data();
  const size_t entries = Axis::Entries(image.width);
  int32_t* wholes = memory.integers.Reserve(2 * entries);
  float* fractions = memory.floats.Reserve(2 * entries);
  const Axis across(matrix, image.width, image.width, wholes, fractions);
  const Axis down(matrix + 3, image.height, image.width, wholes + entries, fractions + entries);
  // Translations and shears along x move each row as a whole, so one set of weights serves it.
  const bool rows_slide = matrix[0] == 1 && matrix[3] == 0;

  // What is written past a run is overwritten later, since the result is made in order.
  for (int y = 0; y < image.height; ++y) {
    const auto [begin, end] =
        Inside(Inside({0, image.width}, matrix, y, image.width), matrix + 3, y, image.height);
    FillPixels(ColorOf(warp.fill), 3, begin, image.row(y));
    const Position left(begin + 0.5 + matrix[1] * (y + 0.5) + matrix[2] - 0.5), top = down.OfRow(y);
    if (begin < end && rows_slide && (left.fraction == 0 || top.fraction == 0)) {
      SlideRun<kTaps>(source.at(left.whole, top.whole), top.fraction == 0 ? 3 : source.stride(),
                      left.fraction + top.fraction, size_t{3} * (end - begin), image.at(begin, y));
    } else {
      for (int x = begin; x < end; x += kRunPixels)
        WarpRun<kTaps>(source, across, down, y, x, std::min<size_t>(kRunPixels, end - x), image.at(x, y));
    }
    FillPixels(ColorOf(warp.fill), 3, image.width - end, image.at(end, y));
  }
}

void WarpVectors(const op::Warp& warp, const Raster& image, KernelMemory& memory) {
  if (warp.filter == Filter::kBicubic) return WarpRows<4>(warp, image, memory);
  WarpRows<2>(warp, image, memory);
}

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
