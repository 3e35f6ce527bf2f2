#pragma once

#include "common/base/status.h"

namespace shardpack {

enum class DecoderPath {
  kAuto,        // The reader decides whether seek points are worth fetching.
  kSeekPoints,  // They are used wherever a dataset has them.
  kLibjpeg,
};

// Reads SHARDPACK_DECODER: auto, libjpeg, portable, avx2 or avx512. The last three also restrict all of the
// process's Highway kernels to that instruction set, and fail if the processor lacks it.
absl::StatusOr<DecoderPath> ChooseDecoderPath();

}  // namespace shardpack
