// Part of kernels.cc: the way to Pillow's 8-bit HSV and back. One step of its hue is up to six levels of RGB,
// so the way there repeats each of Pillow's roundings.

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

// floor(share * 255), for which the product in floats may be too large by a rounding.
HWY_INLINE IntVec ShareToLevel(FloatVec share) {
  const auto level = Truncate(hn::Mul(share, Float(255)));
  const auto too_large = hn::Lt(hn::Sub(hn::Mul(share, Float(256)), ToFloats(level)), share);
  return hn::Add(level, hn::BitCast(Ints(), hn::VecFromMask(Floats(), too_large)));
}

// The hue as a share of a turn. `spread` is the largest channel less the smallest, but at least 1.
HWY_INLINE FloatVec Hue(FloatVec red, FloatVec green, FloatVec blue, FloatVec most, FloatVec spread) {
  const auto is_red = hn::Eq(red, most), is_green = hn::Eq(green, most);
  const auto center = hn::IfThenZeroElse(is_red, hn::IfThenElse(is_green, Float(2), Float(4)));
  const auto ahead = hn::IfThenElse(is_red, green, hn::IfThenElse(is_green, blue, red));
  const auto behind = hn::IfThenElse(is_red, blue, hn::IfThenElse(is_green, red, green));
  // The hue lies up to a sixth from that of the largest channel, on the side of the second largest.
  const auto side = hn::Sub(ahead, behind);
  const auto back = hn::Div(hn::Sub(most, hn::Max(ahead, behind)), spread);
  const auto sixths =
      hn::Sub(hn::Add(center, hn::CopySignToAbs(Float(1), side)), hn::CopySignToAbs(back, side));
  const auto turn = hn::Div(sixths, Float(6));
  return hn::Add(turn, hn::IfThenElseZero(hn::Lt(turn, Float(0)), Float(1)));
}

// `shift` is in steps of Pillow's hue, which wraps at 256 although a whole turn is 255.
void TurnHue(const Raster& image, int shift) {
  ChangePixels(image, [shift](Planes& planes, size_t i) HWY_ATTR {
    const auto red = LoadFloats(planes.red + i), green = LoadFloats(planes.green + i);
    const auto blue = LoadFloats(planes.blue + i);
    const auto most = hn::Max(red, hn::Max(green, blue));
    const auto spread = hn::Sub(most, hn::Min(red, hn::Min(green, blue)));
    const auto saturation = ShareToLevel(hn::Div(spread, hn::Max(most, Float(1))));
    const auto old_hue = ShareToLevel(Hue(red, green, blue, most, hn::Max(spread, Float(1))));
    const auto hue = hn::And(hn::Add(old_hue, Int(shift)), Int(255));

    // Each channel falls from the largest level over one sixth of the turn, stays low for two, and rises.
    const auto position = hn::Mul(ToFloats(hue), Float(6));
    const auto drop = hn::Mul(hn::Mul(most, ToFloats(saturation)), Float(1.0f / (255 * 255)));
    const auto store = [&](FloatVec lowness, uint8_t* out) HWY_ATTR {
      const auto fallen = hn::Mul(drop, hn::Min(hn::Max(lowness, Float(0)), Float(255)));
      StoreInts(hn::NearestInt(hn::Sub(most, fallen)), out);
    };
    const auto distance = [&](float sixths)
                              HWY_ATTR { return hn::Abs(hn::Sub(position, Float(255 * sixths))); };
    store(hn::Sub(Float(2 * 255), distance(3)), planes.red + i);
    store(hn::Sub(distance(2), Float(255)), planes.green + i);
    store(hn::Sub(distance(4), Float(255)), planes.blue + i);
  });
}

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
