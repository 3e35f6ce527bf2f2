#include "reader/recipe/affine.h"

#include <cmath>
#include <numbers>

namespace shardpack {
namespace {

double Radians(double degrees) { return degrees * (std::numbers::pi / 180); }

// Python's round(value, 15).
double RoundTo15Places(double value) {
  constexpr double kScale = 1e15;
  const double scaled = value * kScale, lost = std::fma(value, kScale, -scaled);
  const bool false_tie = scaled - std::floor(scaled) == 0.5 && lost != 0;
  return (false_tie ? scaled + std::copysign(0.5, lost) : std::nearbyint(scaled)) / kScale;
}

// The matrix with this linear part that maps the centre, shifted by `right` and `down`, to the centre.
Matrix AboutCenter(ImageSize image, const std::array<double, 4>& linear, double right, double down) {
  const auto [xx, xy, yx, yy] = linear;
  const double center_x = image.width / 2.0, center_y = image.height / 2.0;
  const double x = -center_x - right, y = -center_y - down;
  return {xx, xy, xx * x + xy * y + center_x, yx, yy, yx * x + yy * y + center_y};
}

}  // namespace

Matrix RotationMatrix(ImageSize image, double degrees) {
  double turn = std::fmod(degrees, 360);
  if (turn < 0) turn += 360;
  const double cosine = RoundTo15Places(std::cos(Radians(turn)));
  const double sine = RoundTo15Places(std::sin(Radians(turn)));
  return AboutCenter(image, {cosine, -sine, sine, cosine}, 0, 0);
}

Matrix AffineMatrix(ImageSize image, const Affine& affine) {
  const double cosine = std::cos(Radians(affine.degrees)), sine = std::sin(Radians(affine.degrees));
  const double slant = std::tan(Radians(affine.shear));
  std::array<double, 4> linear = {cosine - sine * slant, cosine * slant + sine, -sine, cosine};
  for (double& entry : linear) entry /= affine.scale;
  return AboutCenter(image, linear, affine.right, affine.down);
}

}  // namespace shardpack
