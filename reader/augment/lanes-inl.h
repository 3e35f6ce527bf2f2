// Part of kernels.cc: what all kernels share.

HWY_BEFORE_NAMESPACE();
namespace shardpack::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// No vector is wider than 256 bits, so that wider processors run the shapes that are tested.
constexpr size_t kMaxBytes = 32, kMaxLanes = kMaxBytes / 4;
static_assert(3 * kMaxBytes <= kRasterSlack);

using Bytes = hn::CappedTag<uint8_t, kMaxBytes>;
using Floats = hn::CappedTag<float, kMaxLanes>;
using Ints = hn::Rebind<int32_t, Floats>;
using Words = hn::Rebind<uint32_t, Floats>;
using Levels = hn::Rebind<uint8_t, Floats>;
using ByteVec = hn::Vec<Bytes>;
using FloatVec = hn::Vec<Floats>;
using IntVec = hn::Vec<Ints>;
using WordVec = hn::Vec<Words>;

HWY_INLINE FloatVec Float(float value) { return hn::Set(Floats(), value); }
HWY_INLINE IntVec Int(int32_t value) { return hn::Set(Ints(), value); }
HWY_INLINE FloatVec ToFloats(IntVec value) { return hn::ConvertTo(Floats(), value); }
HWY_INLINE IntVec Truncate(FloatVec value) { return hn::ConvertTo(Ints(), value); }

HWY_INLINE IntVec LoadInts(const uint8_t* levels) {
  return hn::PromoteTo(Ints(), hn::LoadU(Levels(), levels));
}
HWY_INLINE FloatVec LoadFloats(const uint8_t* levels) { return ToFloats(LoadInts(levels)); }

// Negative values become 0.
HWY_INLINE void StoreInts(IntVec value, uint8_t* levels) {
  hn::StoreU(hn::DemoteTo(Levels(), value), Levels(), levels);
}

// Clamps and rounds down, as Pillow does.
HWY_INLINE void StoreFloats(FloatVec value, uint8_t* levels) {
  StoreInts(Truncate(hn::Min(value, Float(255))), levels);
}

// Pillow's blend. A fused multiply-add would round differently.
HWY_INLINE FloatVec Blend(FloatVec from, FloatVec to, FloatVec factor) {
  return hn::Add(from, hn::Mul(factor, hn::Sub(to, from)));
}

// A run of pixels by channel, short enough to stay in the first-level cache.
struct Planes {
  static constexpr size_t kPixels = 32 * kMaxBytes;
  alignas(64) uint8_t red[kPixels], green[kPixels], blue[kPixels];
};

HWY_INLINE void Split(const uint8_t* rgb, size_t count, Planes& planes) {
  for (size_t i = 0; i < count; i += hn::Lanes(Bytes())) {
    ByteVec red, green, blue;
    hn::LoadInterleaved3(Bytes(), rgb + 3 * i, red, green, blue);
    hn::Store(red, Bytes(), planes.red + i);
    hn::Store(green, Bytes(), planes.green + i);
    hn::Store(blue, Bytes(), planes.blue + i);
  }
}

// Writes whole vectors.
HWY_INLINE void Merge(const uint8_t* red, const uint8_t* green, const uint8_t* blue, size_t count,
                      uint8_t* rgb) {
  for (size_t i = 0; i < count; i += hn::Lanes(Bytes())) {
    hn::StoreInterleaved3(hn::Load(Bytes(), red + i), hn::Load(Bytes(), green + i),
                          hn::Load(Bytes(), blue + i), Bytes(), rgb + 3 * i);
  }
}

// Calls `change(planes, i)` for each vector of pixels.
template <typename Change>
HWY_INLINE void ChangePixels(const Raster& image, const Change& change) {
  Planes planes;
  for (size_t first = 0; first < image.pixels(); first += Planes::kPixels) {
    const size_t count = std::min(Planes::kPixels, image.pixels() - first);
    Split(image.data + 3 * first, count, planes);
    for (size_t i = 0; i < count; i += hn::Lanes(Floats())) change(planes, i);
    Merge(planes.red, planes.green, planes.blue, count, image.data + 3 * first);
  }
}

}  // namespace
}  // namespace shardpack::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();
