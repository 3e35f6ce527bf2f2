// Streams a packed dataset into one rank of a trainer. This header includes the whole core API.
//
//   shardread::Reader reader(shardread::Dataset::Open("out/train"), options);
//   for (const shardread::Batch& batch : reader.Epoch(epoch)) Train(batch);
//
// Every failure is a shardread::Error.
#pragma once

#include <cstdint>
#include <iterator>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "shardread/batch.h"
#include "shardread/dataset.h"
#include "shardread/error.h"
#include "shardread/options.h"
#include "shardread/stats.h"

namespace shardread {

// One pass over this rank's batches of an epoch. It keeps the reader's threads alive, and ends with
// the reader's next Epoch or LoadState.
class SHARDREAD_API Batches {
 public:
  // Blocks until the next batch is ready; nothing at the end of the epoch. After a failure, the
  // reader stays before the failed batch, and calling again tries it again.
  std::optional<Batch> Next();
  // Waits up to `seconds` for the next batch, and returns whether Next would now return without blocking.
  bool Wait(double seconds);

  int64_t start_step() const { return start_step_; }  // 0, unless the epoch was restored.
  int64_t end_step() const { return end_step_; }      // The same on every rank.

  class Iterator {
   public:
    using iterator_category = std::input_iterator_tag;
    using value_type = Batch;
    using difference_type = std::ptrdiff_t;
    using pointer = const Batch*;
    using reference = const Batch&;

    const Batch& operator*() const { return *batch_; }
    const Batch* operator->() const { return &*batch_; }
    Iterator& operator++() {
      batch_.reset();  // Released first, so that the next batch can reuse its memory.
      batch_ = batches_->Next();
      return *this;
    }
    bool operator==(const Iterator& other) const { return batch_.has_value() == other.batch_.has_value(); }
    bool operator!=(const Iterator& other) const { return !(*this == other); }

   private:
    friend Batches;
    explicit Iterator(Batches* batches) : batches_(batches) {}
    Batches* batches_;
    std::optional<Batch> batch_;
  };

  Iterator begin() { return ++Iterator(this); }
  Iterator end() { return Iterator(this); }

 private:
  friend class Reader;
  Batches() = default;
  std::shared_ptr<void> reader_;
  uint64_t pass_ = 0;
  int64_t start_step_ = 0, end_step_ = 0;
};

// Use it from one thread at a time; only stats() may be called from others. It does not survive a
// fork: in the child, calls fail and destruction is harmless.
class SHARDREAD_API Reader {
 public:
  // Checks the options. Reads indexes only for a subset, weights, buckets or padding, and starts no thread
  // yet.
  explicit Reader(const Source& source, const Options& options = {});
  explicit Reader(const std::vector<Source>& sources, const Options& options = {});
  Reader(Reader&&) noexcept = default;
  Reader& operator=(Reader&&) noexcept = default;

  // Starts an epoch from its beginning or, the first time after LoadState and for that epoch, from
  // the saved position. With a group, every rank must call it.
  Batches Epoch(int64_t epoch);

  // Changes the recipe from the next batch on, for example to raise the resolution. The order and the
  // position stay, and what was read ahead is read again. If it throws, nothing has changed.
  void SetRecipe(const Recipe& recipe);

  // The number of batches in all of epoch(). With buckets it can vary a little, if each epoch draws other
  // samples.
  int64_t steps() const;
  int64_t epoch_samples() const;  // Of all ranks together, before Last::kDrop leaves any out.
  int rank() const;
  int world_size() const;
  int cuda_device() const;  // -1 for the host.
  const std::vector<std::string>& classes() const;
  // What each position of a multi-hot output stands for. Throws kInvalidArgument for any other name.
  const std::vector<std::string>& multi_hot_values(const std::string& output) const;

  // The epoch to go on with: the current one, or the next when it is finished.
  int64_t epoch() const;

  // The position after the batches that were delivered: a line of JSON, the same on every rank.
  std::string SaveState() const;
  // Restores a saved position, on any world size and batch size. If it throws kMismatch or kDamaged, nothing
  // has changed.
  void LoadState(std::string_view state);

  Stats stats() const;
  // Every rank's statistics. Needs Options::group, and every rank must call it.
  GroupStats GatherStats() const;

 private:
  friend Access;
  std::shared_ptr<void> state_;
};

}  // namespace shardread
