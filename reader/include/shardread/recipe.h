#pragma once

#include <array>

namespace shardread {

enum class Interpolation { kBilinear, kBicubic };

// What is done to each image. Pixels equal those of torchvision on Pillow.
struct Recipe {
  enum class Kind { kNone, kTrain, kEval };

  // No decoding: batches hold raw samples.
  static Recipe None() { return {}; }

  // RandomResizedCrop(size), then RandomHorizontalFlip.
  static Recipe Train(int size = 224) { return {Kind::kTrain, size}; }

  // Resize(resize), then CenterCrop(size). `resize` defaults to size / 0.875.
  static Recipe Eval(int size = 224, int resize = 0) { return {Kind::kEval, size, resize}; }

  Kind kind = Kind::kNone;
  int size = 224;
  int resize = 0;
  Interpolation interpolation = Interpolation::kBilinear;
  bool apply_exif = false;  // Turns images upright first. torchvision does not.

  // For kTrain: the crop's share of the image's area, its width over its height, and the chance of a flip.
  std::array<double, 2> scale = {0.08, 1.0};
  std::array<double, 2> ratio = {3.0 / 4.0, 4.0 / 3.0};
  double flip = 0.5;

  // Of red, green and blue from 0 to 1, for every type but kUint8.
  std::array<float, 3> mean = {0.485f, 0.456f, 0.406f};
  std::array<float, 3> std = {0.229f, 0.224f, 0.225f};
};

}  // namespace shardread
