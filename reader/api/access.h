// Converts between the public handles and the internal types, and between statuses and exceptions.
#pragma once

#include <unistd.h>

#include <memory>

#include "common/base/parallel.h"
#include "common/dataset/sample_reads.h"
#include "reader/api/substitutes.h"
#include "reader/fill/batch_data.h"
#include "shardread/reader.h"

namespace shardread {

struct Access {
  static Sample MakeSample(std::shared_ptr<const shardpack::LoadedSample> sample) {
    return Sample(std::move(sample));
  }
  static Batch MakeBatch(std::shared_ptr<const shardpack::BatchData> batch) {
    return Batch(std::move(batch));
  }
  static const shardpack::BatchData& DataOf(const Batch& batch) {
    return *static_cast<const shardpack::BatchData*>(batch.state_.get());
  }
  static const shardpack::Position& PositionOf(const Reader& reader);
  static int64_t StepsIn(const Reader& reader, uint64_t epoch);
  // What the memory limit leaves for decoding, if the reader does none itself.
  static uint64_t WorkerMemoryOf(const Reader& reader);
  // Python's group logs its own waits, since it knows which ranks are missing.
  static void LetGroupNameWaits(Reader& reader);
  // Whether raw samples come with their seek points, from the next reads that are planned.
  static void WantSeekPoints(Reader& reader, bool wanted);
  // From the next Epoch on, `watch` sees each batch as soon as it is made, on any thread.
  static void WatchBatches(Reader& reader, std::function<void(const shardpack::BatchData&)> watch);
  // For the epoch that is under way.
  static shardpack::Substitutes SubstitutesOf(const Reader& reader);
  // Throws unless a reader would take the recipe, whatever its dataset.
  static void CheckRecipe(const Recipe& recipe);
  // The dataset behind a handle. A forked child gets a new one, as it cannot use its parent's connections.
  static std::shared_ptr<shardpack::StoredDataset> Stored(const Dataset& dataset);
};

}  // namespace shardread

namespace shardpack {

void ThrowIfError(const absl::Status& status);

template <typename T>
T ValueOrThrow(absl::StatusOr<T> result) {
  ThrowIfError(result.status());
  return *std::move(result);
}

// Runs the body of a public function, so that running out of memory or threads is an Error too.
template <typename Body>
auto AtBorder(Body body) {
  try {
    return body();
  } catch (const std::bad_alloc&) {
    throw shardread::Error(shardread::ErrorCode::kInternal, "out of memory; use a smaller batch or window");
  } catch (const std::system_error& error) {
    if (error.code() != std::errc::resource_unavailable_try_again)
      throw;  // Such as from the user's all_gather.
    throw shardread::Error(shardread::ErrorCode::kInternal, std::string("out of threads: ") + error.what());
  }
}

// Keeps a forked child from destroying the object: its threads are not there, and its locks may be held.
template <typename T>
std::shared_ptr<T> OwnedByProcess(std::unique_ptr<T> object) {
  return {object.release(), [owner = getpid()](T* doomed) {
            if (getpid() == owner) delete doomed;
          }};
}

}  // namespace shardpack
