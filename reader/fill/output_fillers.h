#pragma once

#include "reader/fill/filler.h"

namespace shardpack {

// For any output but an image or a mask. `output` must outlive it.
std::unique_ptr<const Filler> NewOutputFiller(const CheckedOutput& output);

// Writes the output's fallback into `count` elements.
void FillWithFallback(const CheckedOutput& output, ElementType type, size_t count, void* out);

}  // namespace shardpack
