#pragma once

#include "reader/fill/filler.h"

namespace shardpack {

// For any output but an image or a mask. `output` must outlive it.
std::unique_ptr<const Filler> NewOutputFiller(const CheckedOutput& output);

// Repeats the numbers over `count` elements.
void FillWithNumbers(std::span<const double> numbers, ElementType type, size_t count, void* out);

}  // namespace shardpack
