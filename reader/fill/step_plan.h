#pragma once

#include <memory>
#include <vector>

#include "reader/fetch/fetcher.h"
#include "reader/plan/position.h"
#include "reader/plan/random.h"

namespace shardpack {

// One batch to be made: which samples it holds, and where they will be once they are fetched.
struct StepPlan {
  struct Row {
    Draw draw;
    uint64_t seed = 0;
    std::shared_ptr<Fetcher::Slot> slot;
    uint64_t window = 0;
  };

  Position after;
  std::shared_ptr<const EpochOrder> order;
  std::vector<Row> rows;
  int valid = 0;          // The rows after these are padding.
  ImageSize bucket = {};  // Empty without buckets.
};

inline uint64_t IdOf(const Datasets& datasets, const Draw& draw) {
  return datasets[draw.source]->first_id(draw.shard) + draw.sample;
}

inline constexpr uint32_t kMaxSubstitutes = 100;

// A substitute depends on the bad sample alone, so a resumed run picks the same one. No planned draw has its
// occurrence, so it is augmented differently from that sample's own turn in the epoch.
inline Draw SubstituteFor(const EpochOrder& order, const Draw& bad, uint32_t attempt) {
  Draw substitute = order.Substitute(bad, attempt);
  substitute.occurrence = ~substitute.occurrence;
  return substitute;
}

// Every random choice in the augmentation of a draw follows from this seed.
inline uint64_t SeedOf(const Datasets& datasets, const Position& position, const Draw& draw) {
  return Random(Purpose::kAugment,
                {position.seed(), position.epoch(), draw.source, IdOf(datasets, draw), draw.occurrence})
      .Next();
}

}  // namespace shardpack
