// Which input pixels make each output pixel along one axis, and with what weights. A tap is one such pixel.
#pragma once

#include <cstddef>
#include <cstdint>
#include <utility>
#include <vector>

#include "common/image/resize.h"
#include "common/image/weight_bits.h"

namespace shardpack {

// Vector units multiply 16-bit pairs fastest, so two taps are stored as a word with their high halves, then a
// word with their low halves. A last, unpaired tap is stored whole.
inline constexpr int kLowHalfBits = 11;

// The input positions of successive outputs. They are summed one by one, as in Pillow, since rounding decides
// which pixel is the nearest.
struct NearestWalk {
  NearestWalk(double origin, double step, int skipped) : position(origin + step * 0.5), step(step) {
    for (int i = 0; i < skipped; ++i) position += step;
  }
  double Next() { return std::exchange(position, position + step); }

  double position, step;
};

class AxisWeights {
 public:
  // For outputs `begin` to `begin + count - 1` of a resize from `source_size` to `size`.
  void Compute(int source_size, int size, int begin, int count, Filter filter);

  // The CPU's kernels then need one of these two. This one leaves each output with its own number of taps.
  void Pack();
  // Gives every output max_taps() taps, all within the span below, and adds outputs with zero weights up to a
  // multiple of `group`. `reverse` mirrors the outputs.
  void PackUniform(bool reverse, int group);

  // The span of input pixels that have any weight. The positions in first() count from its start.
  int source_begin() const { return source_begin_; }
  int source_count() const { return source_count_; }

  int max_taps() const { return max_taps_; }
  // How many of the latest input pixels must be kept to compute the outputs in order.
  int reach() const { return reach_; }

  int outputs() const { return static_cast<int>(first_.size()); }
  const int32_t* first() const { return first_.data(); }
  int taps(int output) const { return taps_[output]; }
  // Whole weights, until PackUniform.
  const int32_t* weights(int output) const { return rounded_.data() + static_cast<size_t>(output) * reach_; }
  const int32_t* packed(int output) const { return packed_.data() + static_cast<size_t>(output) * max_taps_; }

 private:
  template <typename Kernel>
  void ComputeWith(int source_size, int size, int begin);
  void ComputeNearest(int source_size, int size, int begin);

  int source_begin_ = 0, source_count_ = 0, max_taps_ = 0, reach_ = 0;
  std::vector<int32_t> first_, taps_;
  std::vector<double> exact_;     // One output's weights before rounding.
  std::vector<int32_t> rounded_;  // reach_ for each output.
  std::vector<int32_t> packed_;   // max_taps_ for each output.
};

}  // namespace shardpack
