#include "common/image/resize_weights.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "common/base/bytes.h"

namespace shardpack {
namespace {

// The order of floating-point operations in this file decides the last bit of a weight.
struct Triangle {
  static constexpr double kRadius = 1;
  static double At(double distance) { return distance < 1 ? 1 - distance : 0; }
};

// Keys' cubic with a = -0.5.
struct Cubic {
  static constexpr double kRadius = 2;
  static double At(double distance) {
    if (distance < 1) return (1.5 * distance - 2.5) * distance * distance + 1;
    return distance < 2 ? (((distance - 5) * distance + 8) * distance - 4) * -0.5 : 0;
  }
};

struct Lanczos {
  static constexpr double kRadius = 3;
  static double Sinc(double x) {
    return x == 0 ? 1 : std::sin(x * std::numbers::pi) / (x * std::numbers::pi);
  }
  static double At(double distance) { return distance < 3 ? Sinc(distance) * Sinc(distance / 3) : 0; }
};

// NOLINTNEXTLINE(bugprone-incorrect-roundings): Pillow rounds this way.
int NearestEdge(double position) { return static_cast<int>(position + 0.5); }

int32_t ToFixedPoint(double weight) {
  return static_cast<int32_t>(weight * (1 << kWeightBits) + std::copysign(0.5, weight));
}

int32_t Join(int32_t even, int32_t odd) {
  return static_cast<int32_t>(static_cast<uint16_t>(even) | static_cast<uint32_t>(odd) << 16);
}

// Both halves keep the weight's sign, so that neither sum can outgrow the sum of whole weights.
void SplitPairs(int32_t* weights, int taps) {
  constexpr int32_t kHalf = 1 << kLowHalfBits;
  for (int tap = 0; tap + 1 < taps; tap += 2) {
    const int32_t even = weights[tap], odd = weights[tap + 1];
    weights[tap] = Join(even / kHalf, odd / kHalf);
    weights[tap + 1] = Join(even % kHalf, odd % kHalf);
  }
}

}  // namespace

template <typename Kernel>
void AxisWeights::ComputeWith(int source_size, int size, int begin) {
  const double scale = static_cast<double>(source_size) / size;
  const double stretch = std::max(scale, 1.0);
  const double radius = Kernel::kRadius * stretch, step = 1 / stretch;
  reach_ = std::min(2 * static_cast<int>(std::ceil(radius)) + 1, source_size);
  exact_.resize(reach_);
  rounded_.resize(first_.size() * reach_);

  for (int output = 0; output < outputs(); ++output) {
    const double centre = (begin + output + 0.5) * scale;
    int first = std::max(NearestEdge(centre - radius), 0);
    const int candidates = std::min(NearestEdge(centre + radius), source_size) - first;
    double total = 0;
    for (int tap = 0; tap < candidates; ++tap) {
      exact_[tap] = Kernel::At(std::abs((first + tap - centre + 0.5) * step));
      total += exact_[tap];
    }

    // Dropping zeros at either end saves work, and leaves an axis that keeps its size with one tap.
    int32_t* weights = &rounded_[static_cast<size_t>(output) * reach_];
    int taps = 0;
    for (int tap = 0; tap < candidates; ++tap) {
      const int32_t weight = ToFixedPoint(exact_[tap] / total);
      if (weight == 0 && taps == 0 && tap + 1 < candidates) {
        ++first;
      } else {
        weights[taps++] = weight;
      }
    }
    while (taps > 1 && weights[taps - 1] == 0) --taps;
    first_[output] = first;
    taps_[output] = taps;
  }
}

void AxisWeights::ComputeNearest(int source_size, int size, int begin) {
  reach_ = 1;
  taps_.assign(first_.size(), 1);
  rounded_.assign(first_.size(), 1 << kWeightBits);
  NearestWalk walk(0, static_cast<double>(source_size) / size, begin);
  for (int32_t& first : first_) first = std::min<double>(walk.Next(), source_size - 1);
}

void AxisWeights::Compute(int source_size, int size, int begin, int count, Filter filter) {
  first_.resize(count);
  taps_.resize(count);
  if (filter == Filter::kBilinear) ComputeWith<Triangle>(source_size, size, begin);
  if (filter == Filter::kBicubic) ComputeWith<Cubic>(source_size, size, begin);
  if (filter == Filter::kLanczos) ComputeWith<Lanczos>(source_size, size, begin);
  if (filter == Filter::kNearest) ComputeNearest(source_size, size, begin);

  int lowest = source_size, end = 0, most = 0;
  for (int output = 0; output < count; ++output) {
    lowest = std::min(lowest, first_[output]);
    end = std::max(end, first_[output] + taps_[output]);
    most = std::max(most, taps_[output]);
  }
  for (int32_t& first : first_) first -= lowest;
  source_begin_ = lowest;
  source_count_ = end - lowest;
  max_taps_ = most;
}

void AxisWeights::Pack() {
  packed_.resize(first_.size() * max_taps_);
  for (size_t output = 0; output < first_.size(); ++output) {
    int32_t* weights = &packed_[output * max_taps_];
    std::copy_n(&rounded_[output * reach_], taps_[output], weights);
    SplitPairs(weights, taps_[output]);
  }
}

void AxisWeights::PackUniform(bool reverse, int group) {
  const int count = outputs(), padded = CeilDiv(count, group) * group;
  packed_.assign(static_cast<size_t>(padded) * max_taps_, 0);
  for (int output = 0; output < count; ++output) {
    // Near the far edge the extra taps go in front, so that none lies outside the source.
    const int lead = std::max(first_[output] + max_taps_ - source_count_, 0);
    int32_t* weights = &packed_[static_cast<size_t>(reverse ? count - 1 - output : output) * max_taps_];
    std::copy_n(&rounded_[static_cast<size_t>(output) * reach_], taps_[output], weights + lead);
    SplitPairs(weights, max_taps_);
    first_[output] -= lead;
  }
  if (reverse) std::reverse(first_.begin(), first_.end());
  first_.resize(padded, 0);
  taps_.assign(padded, max_taps_);
}

}  // namespace shardpack
