// Part of kernels.cc: operations on single pixels.

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

// Pillow's luma, from the planes at `i`.
HWY_INLINE IntVec Gray(const Planes& planes, size_t i) {
  const auto red = hn::Mul(LoadInts(planes.red + i), Int(19595));
  const auto green = hn::Mul(LoadInts(planes.green + i), Int(38470));
  const auto blue = hn::Mul(LoadInts(planes.blue + i), Int(7471));
  return hn::ShiftRight<16>(hn::Add(hn::Add(red, green), hn::Add(blue, Int(1 << 15))));
}

void MakeGray(const Raster& image) {
  Planes planes;
  for (size_t first = 0; first < image.pixels(); first += Planes::kPixels) {
    const size_t count = std::min(Planes::kPixels, image.pixels() - first);
    Split(image.data + 3 * first, count, planes);
    for (size_t i = 0; i < count; i += hn::Lanes(Ints())) StoreInts(Gray(planes, i), planes.red + i);
    Merge(planes.red, planes.red, planes.red, count, image.data + 3 * first);
  }
}

int MeanGray(const Raster& image) {
  // Black adds nothing, so the last vector may run into the slack.
  std::memset(image.data + image.bytes(), 0, 3 * kMaxBytes);
  Planes planes;
  int64_t total = 0;
  for (size_t first = 0; first < image.pixels(); first += Planes::kPixels) {
    const size_t count = std::min(Planes::kPixels, image.pixels() - first);
    Split(image.data + 3 * first, count, planes);
    auto sums = Int(0);
    for (size_t i = 0; i < count; i += hn::Lanes(Ints())) sums = hn::Add(sums, Gray(planes, i));
    total += hn::GetLane(hn::SumOfLanes(Ints(), sums));
  }
  return static_cast<int>((2 * total + image.pixels()) / (2 * image.pixels()));
}

// Multiplies each level's distance from `level`.
void ScaleAbout(const Raster& image, int level, float factor) {
  for (uint8_t *at = image.data, *end = at + image.bytes(); at < end; at += hn::Lanes(Floats()))
    StoreFloats(Blend(Float(level), LoadFloats(at), Float(factor)), at);
}

void Saturate(const Raster& image, float factor) {
  ChangePixels(image, [factor](Planes& planes, size_t i) HWY_ATTR {
    const auto gray = ToFloats(Gray(planes, i));
    StoreFloats(Blend(gray, LoadFloats(planes.red + i), Float(factor)), planes.red + i);
    StoreFloats(Blend(gray, LoadFloats(planes.green + i), Float(factor)), planes.green + i);
    StoreFloats(Blend(gray, LoadFloats(planes.blue + i), Float(factor)), planes.blue + i);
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
