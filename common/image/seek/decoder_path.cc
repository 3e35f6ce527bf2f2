#include "common/image/seek/decoder_path.h"

#include "common/base/text.h"
#include "common/image/seek/pixel_kernels.h"
#include "hwy/targets.h"

namespace shardpack {

absl::StatusOr<SeekUse> ChooseDecoderPath() {
  const std::string path = AsciiLower(GetEnv("SHARDPACK_DECODER").value_or("auto"));
  if (path == "auto") return HasPixelKernels() ? SeekUse::kWhereItPays : SeekUse::kNever;
  if (path == "libjpeg") return SeekUse::kNever;
  if (path != "portable" && path != "avx2") {
    return InvalidArgument("SHARDPACK_DECODER is '%s', but must be auto, libjpeg, portable or avx2",
                           Printable(path));
  }
  // Highway gives the better targets the lower bits.
  constexpr int64_t kAvx2 = HWY_AVX2;
  hwy::DisableTargets(path == "avx2" ? kAvx2 - 1 : 2 * kAvx2 - 1);
  if (path == "avx2" ? (hwy::SupportedTargets() & kAvx2) == 0 : !HasPixelKernels()) {
    return InvalidArgument("SHARDPACK_DECODER is %s, which this processor cannot run; unset it", path);
  }
  return SeekUse::kAlways;
}

}  // namespace shardpack
