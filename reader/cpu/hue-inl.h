// Part of kernels.cc: converts to Pillow's 8-bit HSV and back. One unit of hue is up to six levels of RGB, so
// the conversion to HSV repeats each of Pillow's roundings exactly.

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

struct HsvRun {
  alignas(64) float hue[kRunPixels], saturation[kRunPixels], value[kRunPixels];
};

// Leaves hues in sixths of a turn, from -1 to 5, and saturations from 0 to 255 but not yet whole.
HWY_INLINE void ToHsv(const uint8_t* rgb, HsvRun& run, size_t i) {
  IntVec reds, greens, blues;
  LoadPixels(rgb, reds, greens, blues);
  const auto red = ToFloats(reds), green = ToFloats(greens), blue = ToFloats(blues);
  const auto most = hn::Max(red, hn::Max(green, blue));
  const auto spread = hn::Sub(most, hn::Min(red, hn::Min(green, blue)));
  hn::Store(most, Floats(), run.value + i);
  hn::Store(hn::Div(hn::Mul(spread, Float(255)), hn::Max(most, Float(1))), Floats(), run.saturation + i);

  // The hue lies up to a sixth from that of the largest channel, on the side of the second largest.
  const auto is_red = hn::Eq(red, most), is_green = hn::Eq(green, most);
  const auto center = hn::IfThenZeroElse(is_red, hn::IfThenElse(is_green, Float(2), Float(4)));
  const auto side = hn::IfThenElse(is_red, hn::Sub(green, blue),
                                   hn::IfThenElse(is_green, hn::Sub(blue, red), hn::Sub(red, green)));
  const auto back = hn::Div(hn::Sub(spread, hn::Abs(side)), hn::Max(spread, Float(1)));
  const auto sixths =
      hn::Sub(hn::Add(center, hn::CopySignToAbs(Float(1), side)), hn::CopySignToAbs(back, side));
  hn::Store(sixths, Floats(), run.hue + i);
}

// Pillow's hue, from 0 to 255.
HWY_INLINE IntVec HueLevel(FloatVec sixths) {
  const auto turn =
      hn::Add(hn::Div(sixths, Float(6)), hn::IfThenElseZero(hn::Lt(sixths, Float(0)), Float(1)));
  const auto level = Truncate(hn::Mul(turn, Float(255)));
  // That product may have been rounded up to a whole number. This difference is exact.
  const auto too_large = hn::Lt(hn::Sub(hn::Mul(turn, Float(256)), ToFloats(level)), turn);
  return hn::Add(level, hn::BitCast(Ints(), hn::VecFromMask(Floats(), too_large)));
}

// Each channel falls from the value over one sixth of the turn, stays low for two, and rises over the next.
HWY_INLINE void FromHsv(const HsvRun& run, size_t i, uint8_t* rgb) {
  const auto position = hn::Mul(hn::Load(Floats(), run.hue + i), Float(6));
  const auto value = hn::Load(Floats(), run.value + i);
  const auto drop =
      hn::Mul(hn::Mul(value, hn::Load(Floats(), run.saturation + i)), Float(1.0f / (255 * 255)));
  const auto distance = [&](float sixths)
                            HWY_ATTR { return hn::Abs(hn::Sub(position, Float(255 * sixths))); };
  const auto level = [&](FloatVec lowness) HWY_ATTR {
    return Nearest(hn::Sub(value, hn::Mul(drop, hn::Min(hn::Max(lowness, Float(0)), Float(255)))));
  };
  StorePixels(level(hn::Sub(Float(2 * 255), distance(3))), level(hn::Sub(distance(2), Float(255))),
              level(hn::Sub(distance(4), Float(255))), rgb);
}

// `shift` is in steps of Pillow's hue, which wraps at 256 although a whole turn is 255.
void TurnHue(const Raster& image, int shift) {
  const size_t lanes = hn::Lanes(Floats());
  HsvRun run;
  for (size_t first = 0; first < image.pixels(); first += kRunPixels) {
    const size_t count = std::min(kRunPixels, image.pixels() - first);
    uint8_t* rgb = image.data + 3 * first;
    for (size_t i = 0; i < count; i += lanes) ToHsv(rgb + 3 * i, run, i);
    for (size_t i = 0; i < count; i += lanes) {
      const auto hue = hn::And(hn::Add(HueLevel(hn::Load(Floats(), run.hue + i)), Int(shift)), Int(255));
      hn::Store(ToFloats(hue), Floats(), run.hue + i);
      hn::Store(ToFloats(Truncate(hn::Load(Floats(), run.saturation + i))), Floats(), run.saturation + i);
    }
    for (size_t i = 0; i < count; i += lanes) FromHsv(run, i, rgb + 3 * i);
  }
}

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
