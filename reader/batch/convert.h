#pragma once

#include <cstdint>

#include "common/image/image.h"
#include "reader/kernels/element.h"

namespace shardpack {

// Casts, normalises and lays out one image of packed RGB. Touches nothing beyond the image on either side.
void ConvertImage(const Conversion& conversion, const uint8_t* rgb, void* out);

// The same for a smaller image, which lies at the top left. The rest is what an erasure with 0 leaves.
void ConvertPadded(const Conversion& conversion, const RgbView& rgb, void* out);

}  // namespace shardpack
