#pragma once

#include "reader/fill/filler.h"

namespace shardpack {

// For an output that follows the image, so it runs after the ImageFiller. Both arguments must outlive it.
std::unique_ptr<const Filler> NewGeometryFiller(const FillSpec& spec, const CheckedOutput& output);

}  // namespace shardpack
