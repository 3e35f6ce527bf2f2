#include "common/codec/seek_points/decoder_path.h"

#include "common/base/text.h"
#include "common/codec/seek_points/pixel_kernels.h"
#include "hwy/targets.h"

namespace shardpack {
namespace {

absl::StatusOr<DecoderPath> FollowEnvironment() {
  const std::string path = AsciiLower(GetEnv("SHARDPACK_DECODER").value_or("auto"));
  if (path == "auto") return VectorBytes() != 0 ? DecoderPath::kAuto : DecoderPath::kLibjpeg;
  if (path == "libjpeg") return DecoderPath::kLibjpeg;
  const int bytes = path == "avx512" ? 64 : path == "avx2" ? 32 : 16;
  if (bytes == 16 && path != "portable") {
    return InvalidArgument("SHARDPACK_DECODER is '%s', but must be auto, libjpeg, portable, avx2 or avx512",
                           Printable(path));
  }
  // Highway gives the better targets the lower bits.
  constexpr int64_t kAvx2 = HWY_AVX2;
  hwy::DisableTargets(bytes == 64 ? 0 : bytes == 32 ? kAvx2 - 1 : 2 * kAvx2 - 1);
  if (VectorBytes() != bytes)
    return InvalidArgument("SHARDPACK_DECODER is %s, which this processor cannot run; unset it", path);
  return DecoderPath::kSeekPoints;
}

}  // namespace

absl::StatusOr<DecoderPath> ChooseDecoderPath() {
  // Once, since kernels must not change under another reader that is decoding.
  static const absl::StatusOr<DecoderPath> chosen = FollowEnvironment();
  return chosen;
}

}  // namespace shardpack
