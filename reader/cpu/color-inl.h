// Part of kernels.cc: operations on single pixels.

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

// Pillow's luma.
HWY_INLINE IntVec Gray(IntVec red, IntVec green, IntVec blue) {
  // The weights add up to 2^16, so green needs no product of its own.
  const auto tint =
      hn::Add(hn::Mul(hn::Sub(red, green), Int(19595)), hn::Mul(hn::Sub(blue, green), Int(7471)));
  return hn::Add(green, hn::ShiftRight<16>(hn::Add(tint, Int(1 << 15))));
}

// Calls `use(red, green, blue, rgb)` for each vector of the pixels from `rgb` on.
template <typename Use>
HWY_INLINE void ForPixels(uint8_t* rgb, size_t count, const Use& use) {
  for (const uint8_t* end = rgb + 3 * count; rgb < end; rgb += 3 * hn::Lanes(Ints())) {
    IntVec red, green, blue;
    LoadPixels(rgb, red, green, blue);
    use(red, green, blue, rgb);
  }
}

void MakeGray(const Raster& image) {
  ForPixels(image.data, image.pixels(), [](IntVec red, IntVec green, IntVec blue, uint8_t* rgb) HWY_ATTR {
    const auto gray = Gray(red, green, blue);
    StorePixels(gray, gray, gray, rgb);
  });
}

int MeanGray(const Raster& image) {
  // Zero the slack, so that the last vector can read past the pixels without changing the sum.
  std::memset(image.data + image.bytes(), 0, 3 * kMaxSlots);
  constexpr size_t kSummable = size_t{1} << 16;  // Pixels whose sum fits a lane.
  const size_t pixels = image.pixels();
  size_t total = 0;
  for (size_t first = 0; first < pixels; first += kSummable) {
    auto sums = Int(0);
    ForPixels(image.data + 3 * first, std::min(kSummable, pixels - first),
              [&](IntVec red, IntVec green, IntVec blue, uint8_t*)
                  HWY_ATTR { sums = hn::Add(sums, Gray(red, green, blue)); });
    total += hn::GetLane(hn::SumOfLanes(Ints(), sums));
  }
  return static_cast<int>((2 * total + pixels) / (2 * pixels));
}

// Multiplies each level's distance from `level`.
void ScaleAbout(const Raster& image, int level, float factor) {
  for (uint8_t *at = image.data, *end = at + image.bytes(); at < end; at += hn::Lanes(Floats()))
    StoreFloats(Blend(Float(level), LoadFloats(at), Float(factor)), at);
}

void Saturate(const Raster& image, float factor) {
  ForPixels(image.data, image.pixels(),
            [factor](IntVec red, IntVec green, IntVec blue, uint8_t* rgb) HWY_ATTR {
              const auto gray = ToFloats(Gray(red, green, blue));
              const auto blend = [&](IntVec levels)
                                     HWY_ATTR { return Blend(gray, ToFloats(levels), Float(factor)); };
              StorePixels(blend(red), blend(green), blend(blue), rgb);
            });
}

template <typename Change>
HWY_INLINE void ChangeBytes(const Raster& image, const Change& change) {
  for (uint8_t *at = image.data, *end = at + image.bytes(); at < end; at += hn::Lanes(Bytes()))
    hn::StoreU(change(hn::LoadU(Bytes(), at)), Bytes(), at);
}

void Solarize(const Raster& image, int threshold) {
  if (threshold > 255) return;
  ChangeBytes(image, [threshold](ByteVec levels) HWY_ATTR {
    return hn::IfThenElse(hn::Lt(levels, hn::Set(Bytes(), threshold)), levels, hn::Not(levels));
  });
}

void BrightenDarkHalf(const Raster& image, int addend) {
  ChangeBytes(image, [addend](ByteVec levels) HWY_ATTR {
    const auto dark = hn::Lt(levels, hn::Set(Bytes(), 128));
    return hn::SaturatedAdd(levels, hn::IfThenElseZero(dark, hn::Set(Bytes(), addend)));
  });
}

void Posterize(const Raster& image, int bits) {
  const auto kept = static_cast<uint8_t>(0xFF00 >> bits);
  ChangeBytes(image, [kept](ByteVec levels) HWY_ATTR { return hn::And(levels, hn::Set(Bytes(), kept)); });
}

std::array<LevelRange, 3> FindLevelRanges(const Raster& image) {
  // The channels repeat after three vectors.
  const size_t lanes = hn::Lanes(Bytes()), whole = image.bytes() / (3 * lanes) * (3 * lanes);
  std::array<LevelRange, 3> ranges;
  const auto note = [&](size_t position, int least, int most) {
    LevelRange& range = ranges[position % 3];
    range = {std::min(range.least, least), std::max(range.most, most)};
  };
  for (size_t first = 0; first < 3 * lanes; first += lanes) {
    auto least = hn::Set(Bytes(), 255), most = hn::Zero(Bytes());
    for (size_t i = first; i < whole; i += 3 * lanes) {
      const auto levels = hn::LoadU(Bytes(), image.data + i);
      least = hn::Min(least, levels);
      most = hn::Max(most, levels);
    }
    uint8_t leasts[kMaxBytes], mosts[kMaxBytes];
    hn::StoreU(least, Bytes(), leasts);
    hn::StoreU(most, Bytes(), mosts);
    for (size_t i = 0; i < lanes; ++i) note(first + i, leasts[i], mosts[i]);
  }
  for (size_t i = whole; i < image.bytes(); ++i) note(i, image.data[i], image.data[i]);
  return ranges;
}

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
