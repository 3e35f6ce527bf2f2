// Which source pixels make each output pixel along one axis, and with what weights.
#pragma once

#include <cstddef>
#include <cstdint>
#include <vector>

#include "common/image/resize.h"

namespace shardpack {

// Weights have Pillow's 22 fractional bits. Vector units multiply 16-bit pairs fastest, so two
// taps are stored as a word with their high halves, then a word with their low halves. A last,
// unpaired tap is stored whole.
inline constexpr int kWeightBits = 22, kLowHalfBits = 11;

class AxisWeights {
 public:
  // For outputs `begin` to `begin + count - 1` of a resize from `source_size` to `size`.
  void Compute(int source_size, int size, int begin, int count, Filter filter);

  // After Compute, call one of these two. This one leaves each output with its own number of taps.
  void Pack();
  // Gives every output max_taps() taps within the source span, and adds weightless outputs up to a
  // multiple of `group`.
  void PackUniform(bool reverse, int group);

  // The span of the source that has any weight. Positions count from its start.
  int source_begin() const { return source_begin_; }
  int source_count() const { return source_count_; }

  int max_taps() const { return max_taps_; }
  // No output lies further than this behind the last source pixel needed by it or an earlier one.
  int reach() const { return reach_; }

  int outputs() const { return static_cast<int>(first_.size()); }
  const int32_t* first() const { return first_.data(); }
  int taps(int output) const { return taps_[output]; }
  const int32_t* packed(int output) const { return packed_.data() + static_cast<size_t>(output) * max_taps_; }

 private:
  template <typename Kernel>
  void ComputeWith(int source_size, int size, int begin);

  int source_begin_ = 0, source_count_ = 0, max_taps_ = 0, reach_ = 0;
  std::vector<int32_t> first_, taps_;
  std::vector<double> exact_;     // One output's weights before rounding.
  std::vector<int32_t> rounded_;  // reach_ for each output.
  std::vector<int32_t> packed_;   // max_taps_ for each output.
};

}  // namespace shardpack
