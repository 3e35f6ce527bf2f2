// The generator and shuffle behind every order and augmentation. They are part of the format
// (docs/reference/order.md), which is why the standard library's are not used.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <utility>

#include "common/base/bytes.h"

namespace shardpack {

// Goes into a generator's key, so that different kinds of decision get unrelated numbers.
enum class Purpose : uint64_t {
  kDraws = 1,
  kHome = 2,
  kPieces = 3,
  kExtents = 4,
  kWindow = 5,
  kAugment = 6,
  kSubstitute = 7,
  kBuckets = 15,
  // The keys of these include a sample's or a batch's seed.
  kView = 8,
  kFrame = 9,
  kClip = 10,
  kMix = 11,
  kErase = 12,
  kText = 13,
  kCover = 14,
};

// SplitMix64, started from a key.
class Random {
 public:
  Random(Purpose purpose, std::initializer_list<uint64_t> key) : state_(static_cast<uint64_t>(purpose)) {
    for (const uint64_t word : key) state_ = Next() ^ word;
  }

  uint64_t Next() {
    uint64_t z = state_ += 0x9E3779B97F4A7C15;
    z = (z ^ (z >> 30)) * 0xBF58476D1CE4E5B9;
    z = (z ^ (z >> 27)) * 0x94D049BB133111EB;
    return z ^ (z >> 31);
  }

  // From 0 up to, not including, `bound`.
  uint64_t Below(uint64_t bound) { return (static_cast<__uint128_t>(Next()) * bound) >> 64; }

  double Uniform(double low = 0, double high = 1) { return low + (high - low) * (Next() >> 11) * 0x1p-53; }

  template <typename Iterator>
  void Shuffle(Iterator begin, Iterator end) {
    for (auto left = end - begin; left > 1; --left) std::swap(begin[left - 1], begin[Below(left)]);
  }

 private:
  uint64_t state_;
};

}  // namespace shardpack
