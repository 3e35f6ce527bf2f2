// Operations that map each channel's levels through a table.
#pragma once

#include <array>

#include "reader/cpu/raster.h"

namespace shardpack {

struct LevelRange {
  int least = 255, most = 0;
};

// Pillow's autocontrast, given what each channel holds.
void StretchLevels(const Raster& image, const std::array<LevelRange, 3>& ranges);

void EqualizeLevels(const Raster& image);

}  // namespace shardpack
