#pragma once

#include <deque>
#include <memory>
#include <vector>

#include "reader/fetch/fetcher.h"
#include "reader/setup/position.h"

namespace shardpack {

uint64_t IdOf(const ReaderSetup& setup, const Draw& draw);
// What all of a delivery's augmentation starts from.
uint64_t SeedOf(const ReaderSetup& setup, uint64_t epoch, const Draw& draw);

// One batch to be made: which samples, and where they will be once they are fetched.
struct StepPlan {
  struct Row {
    Draw draw;
    uint64_t seed = 0;
    std::shared_ptr<Fetcher::Slot> slot;
    uint64_t window = 0;
  };

  uint64_t epoch = 0, step = 0;
  std::shared_ptr<const EpochOrder> order;
  std::vector<Row> rows;
  int valid = 0;
};

// Deals one rank's part of an epoch into steps, and submits windows to the fetcher as it reaches them.
class Dealer {
 public:
  Dealer(const ReaderSetup& setup, Position position, Fetcher& fetcher);

  bool finished() const { return position_.finished(); }
  StepPlan Next();

 private:
  struct Partition {
    uint32_t number;
    SegmentCursor cursor;
    std::deque<StepPlan::Row> rows;
  };

  void Submit(const std::vector<Draw>& draws, std::deque<StepPlan::Row>& rows);
  void Pad(StepPlan& plan);

  const ReaderSetup& setup_;
  Position position_;
  Fetcher& fetcher_;
  const std::shared_ptr<const EpochOrder> order_;
  std::deque<Partition> partitions_;
};

}  // namespace shardpack
