// Exact ways to divide a whole number.
#pragma once

#include <algorithm>
#include <cstdint>
#include <numeric>
#include <vector>

namespace shardpack {

// How many of `total` items the parts before `part` get when the items are dealt round `parts` parts.
inline uint64_t DealtBefore(uint64_t total, uint64_t parts, uint64_t part) {
  return total / parts * part + std::min(total % parts, part);
}

inline uint64_t DealtTo(uint64_t total, uint64_t parts, uint64_t part) {
  return total / parts + (part < total % parts);
}

// Hands out `total` items to claims whose weights add up to `weight_sum`, each getting its exact
// share rounded down or up. With `offset` uniform below `weight_sum`, the rounding has no bias.
class Apportioner {
 public:
  Apportioner(uint64_t total, uint64_t weight_sum, uint64_t offset)
      : total_(total), weight_sum_(weight_sum), carry_(offset) {}

  uint64_t Take(uint64_t weight) {
    if (weight == 0) return 0;
    const __uint128_t due = static_cast<__uint128_t>(total_) * weight + carry_;
    carry_ = due % weight_sum_;
    return due / weight_sum_;
  }

 private:
  uint64_t total_, weight_sum_, carry_;
};

inline uint64_t Sum(const std::vector<uint64_t>& values) {
  return std::accumulate(values.begin(), values.end(), uint64_t{0});
}

// Divides `total` in proportion to `weights`, with no randomness in the rounding.
inline std::vector<uint64_t> Apportion(uint64_t total, std::vector<uint64_t> weights) {
  Apportioner shares(total, Sum(weights), Sum(weights) / 2);
  for (uint64_t& weight : weights) weight = shares.Take(weight);
  return weights;
}

}  // namespace shardpack
