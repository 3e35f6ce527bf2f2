#include "reader/batch/convert.h"

#include <hwy/highway.h>
#include <hwy/targets.h>

#include <bit>
#include <cmath>

#include "common/base/bytes.h"
#include "tests/reader/batch/batch_samples.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using shardread::DType;
using shardread::Layout;

// Infinity comes out as 65536, which is where rounding puts it.
float FromHalf(uint32_t bits) {
  const int exponent = static_cast<int>(bits >> 10) & 31, fraction = static_cast<int>(bits) & 1023;
  const float magnitude = exponent == 0 ? std::ldexp(static_cast<float>(fraction), -24)
                                        : std::ldexp(static_cast<float>(1024 + fraction), exponent - 25);
  return (bits & 0x8000) != 0 ? -magnitude : magnitude;
}

float FromBFloat16(uint32_t bits) { return std::bit_cast<float>(bits << 16); }

double ElementAt(DType dtype, const Bytes& tensor, size_t index) {
  if (dtype == DType::kUint8) return tensor[index];
  if (dtype == DType::kFloat32) return LoadLittle<float>(&tensor[4 * index]);
  const auto bits = LoadLittle<uint16_t>(&tensor[2 * index]);
  return dtype == DType::kFloat16 ? FromHalf(bits) : FromBFloat16(bits);
}

// Probes each value below `end`, the tie with the next one, and the floats on both sides of that tie.
int CountMisroundings(uint16_t (*encode)(float), float (*decode)(uint32_t), uint32_t end) {
  int wrong = 0;
  const auto probe = [&](float value, uint32_t bits) {
    wrong += encode(value) != bits || encode(-value) != (bits | 0x8000);
  };
  for (uint32_t bits = 0; bits < end; ++bits) {
    const float low = decode(bits), high = decode(bits + 1), tie = low + (high - low) / 2;
    probe(low, bits);
    probe(std::nextafter(tie, low), bits);
    probe(tie, bits + bits % 2);
    probe(std::nextafter(tie, high), bits + 1);
  }
  return wrong;
}

// Any 256 pixels in a row hold each level in each channel.
Bytes EveryLevel(size_t pixels) {
  Bytes rgb(3 * pixels);
  for (size_t i = 0; i < rgb.size(); ++i) rgb[i] = static_cast<uint8_t>(i * 37 + i / 768 * 11);
  return rgb;
}

bool MatchesScalarOnEveryTarget(const TensorFormat& format) {
  constexpr size_t kGuard = 68;  // Also misaligns the output.
  const Bytes rgb = EveryLevel(format.pixels());
  Bytes expected = ConvertScalar(format, rgb);
  expected.insert(expected.begin(), kGuard, 0xA5);
  expected.insert(expected.end(), kGuard, 0xA5);
  bool matches = true;
  for (const auto target : hwy::SupportedAndGeneratedTargets()) {
    Bytes out(expected.size(), 0xA5);
    hwy::SetSupportedTargetsForTest(target);
    ConvertImage(Conversion(format), rgb.data(), out.data() + kGuard);
    hwy::SetSupportedTargetsForTest(0);
    if (out != expected) UNSCOPED_INFO("differs on " << hwy::TargetName(target));
    matches = matches && out == expected;
  }
  return matches;
}

TEST_CASE("half and bfloat16 round to the nearest value, and ties to even") {
  CHECK(CountMisroundings(HalfBits, FromHalf, 0x7C00) == 0);
  CHECK(CountMisroundings(BFloat16Bits, FromBFloat16, 0x7F7F) == 0);
  CHECK(HalfBits(1e30f) == 0x7C00);
  CHECK(HalfBits(-1e-30f) == 0x8000);
}

TEST_CASE("conversion follows the textbook formula and layouts") {
  for (const TensorFormat& format : EveryFormat(31, 17)) {
    CAPTURE(format.dtype, format.layout);
    const Bytes rgb = EveryLevel(format.pixels());
    Bytes out(format.image_bytes());
    ConvertImage(Conversion(format), rgb.data(), out.data());
    const double rounding = format.dtype == DType::kFloat16    ? 0x1p-11
                            : format.dtype == DType::kBFloat16 ? 0x1p-8
                                                               : 0;
    int wrong = 0;
    for (size_t i = 0; i < rgb.size(); ++i) {
      const size_t pixel = i / 3, channel = i % 3;
      const size_t index = format.layout == Layout::kNHWC ? i : channel * 31 * 17 + pixel;
      const double exact = format.dtype == DType::kUint8
                               ? rgb[i]
                               : (rgb[i] / 255.0 - format.mean[channel]) / format.std[channel];
      wrong += std::abs(ElementAt(format.dtype, out, index) - exact) > 1e-6 + rounding * std::abs(exact);
    }
    CHECK(wrong == 0);
  }
}

TEST_CASE("every vector target gives the scalar bits at every size") {
  std::vector<int> widths = {3071, 3072, 3073, 7001};
  for (int width = 1; width <= 130; ++width) widths.push_back(width);
  for (const int width : widths) {
    for (const TensorFormat& format : EveryFormat(width, 1)) {
      CAPTURE(width, format.dtype, format.layout);
      REQUIRE(MatchesScalarOnEveryTarget(format));
    }
  }
}

TEST_CASE("every vector target gives the scalar bits for ties, subnormals and overflow") {
  for (TensorFormat format : EveryFormat(384, 1)) {
    for (int exponent = -20; exponent <= 36; ++exponent) {
      CAPTURE(exponent, format.dtype, format.layout);
      // Scales of a power of two and offsets of few bits put many values exactly between two results.
      format.mean = {0.5f, -8.0f, 16.0f};
      format.std.fill(std::ldexp(1.0f, exponent) / 255);
      REQUIRE(Conversion(format).scale[0] == std::ldexp(1.0f, -exponent));
      REQUIRE(MatchesScalarOnEveryTarget(format));
    }
  }
}

}  // namespace
}  // namespace shardpack::testing
