// Matrices for op::Warp. They equal Pillow's and torchvision's to the last bit, because that bit can decide
// whether a pixel at an edge is filled.
#pragma once

#include <array>

#include "common/image/image.h"

namespace shardpack {

using Matrix = std::array<double, 6>;

inline constexpr Matrix kIdentityMatrix = {1, 0, 0, 0, 1, 0};

// The matrix of Pillow's Image.rotate: anticlockwise about the centre.
Matrix RotationMatrix(ImageSize image, double degrees);

struct Affine {
  double degrees = 0;  // Clockwise.
  double right = 0, down = 0;
  double scale = 1;
  double shear = 0;  // Along the x axis, in degrees.
};

// The matrix of torchvision's affine for a Pillow image.
Matrix AffineMatrix(ImageSize image, const Affine& affine);

}  // namespace shardpack
