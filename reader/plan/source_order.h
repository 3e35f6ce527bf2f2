#pragma once

#include <memory>
#include <vector>

#include "reader/plan/population.h"
#include "reader/plan/random.h"

namespace shardpack {

// One source's draws for one epoch: pieces of shards, laid end to end.
class SourceOrder {
 public:
  // Chooses `draws` samples, and lays them out in the order of the shards.
  SourceOrder(uint32_t source_number, const SourcePopulation& source, uint64_t draws, uint64_t seed,
              uint64_t epoch);

  // Shuffles the pieces within each range between neighbouring `cuts`, which run from 0 to size(). If there
  // are several ranges, each gets the same shards in every epoch.
  void Shuffle(const std::vector<uint64_t>& cuts, uint64_t seed, uint64_t epoch);

  uint64_t size() const { return starts_.back(); }
  Draw At(uint64_t position) const;

  // The end of the piece that `position` lies in.
  uint64_t PieceEnd(uint64_t position) const { return starts_[PieceAt(position) + 1]; }

 private:
  // `count` of a shard's entries from `first` on, wrapping at the shard's end, and rotated by `turn` places.
  struct Piece {
    uint32_t shard = 0, pass = 0;
    uint64_t first = 0, count = 0, turn = 0;
  };

  void AddPasses(uint64_t draws, Random& random);
  void DrawByClass(const SourcePopulation& source, uint64_t draws, Random& random);
  void Measure();
  size_t PieceAt(uint64_t position) const;

  uint32_t source_;
  std::vector<uint64_t> entries_;             // How many entries each shard has.
  std::shared_ptr<const SampleTable> table_;  // From entries to samples; null where they are the same.
  bool table_has_copies_ = false;
  std::vector<Piece> pieces_;
  std::vector<uint64_t> starts_;  // One more than there are pieces.
};

}  // namespace shardpack
