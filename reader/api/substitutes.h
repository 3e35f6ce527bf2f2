#pragma once

#include "reader/fill/filler.h"

namespace shardpack {

// Chooses the samples that replace those on which a Python transform fails. It reads nothing and takes no
// lock, so a forked worker may use it.
class Substitutes {
 public:
  struct Choice {
    uint32_t source = 0;
    uint64_t id = 0, seed = 0;
  };

  Substitutes(const FillSpec& spec, const Position& position)
      : datasets_(spec.datasets), labels_(spec.labels), position_(position), order_(position.Order()) {}

  Choice For(uint32_t source, uint64_t id, uint32_t attempt) const {
    const StoredDataset& dataset = *datasets_.at(source);
    const auto shard = static_cast<uint32_t>(dataset.ShardOf(id));
    const Draw draw =
        SubstituteFor(order_, {source, shard, static_cast<uint32_t>(id - dataset.first_id(shard))}, attempt);
    return {draw.source, IdOf(datasets_, draw), SeedOf(datasets_, position_, draw)};
  }

  // What the reader makes of a source's own label.
  int64_t Label(uint32_t source, int64_t own) const { return own < 0 ? own : labels_.at(source).at(own); }

 private:
  Datasets datasets_;
  std::vector<std::vector<int64_t>> labels_;
  Position position_;  // It owns what the order refers to.
  EpochOrder order_;
};

}  // namespace shardpack
