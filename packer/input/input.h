// All that the writing half of the packer knows of what it packs.
#pragma once

#include <memory>
#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/base/worker_pool.h"
#include "packer/input/input_options.h"
#include "packer/tar/tar_writer.h"

namespace shardpack {

// Gives a range of a split's samples in order, and works ahead within a bounded memory.
class SampleStream {
 public:
  struct Item {
    uint64_t source_bytes = 0;
    absl::StatusOr<TarSample>
        sample;          // Damaged or Unsupported, with the cause alone, where the sample is at fault.
    std::string source;  // Its path within the source.
    std::string shown;   // Where it is, for messages. Set for a failure.
  };

  virtual ~SampleStream() = default;
  // Call once for each sample of the range.
  virtual Item Next() = 0;
};

// One dataset's samples, shuffled.
class InputSplit {
 public:
  virtual ~InputSplit() = default;

  // Of its folder in the output; empty where the source has no splits.
  virtual const std::string& name() const = 0;
  virtual size_t size() const = 0;
  // The sample's path within the source, and the hash of it by which the samples are sorted.
  virtual std::string_view path(size_t sample) const = 0;
  virtual uint64_t order(size_t sample) const = 0;

  // A hash of the samples' paths and labels, and of every option that shapes their bytes.
  virtual uint64_t Identity() const = 0;
  // Changes when the sample's files do, as far as their sizes and times show. It may cost a round trip.
  // The same sample, read from a stream, has this in TarSample::stamp.
  virtual absl::StatusOr<uint64_t> Stamp(size_t sample) const = 0;
  // Of the samples as packed, from a few of them.
  virtual uint64_t EstimateBytes() const = 0;
  // Sets what the manifest records of how the samples were made.
  virtual void Describe(Manifest& manifest) const = 0;

  // `workers`, of `threads`, must be stopped before the stream is destroyed.
  virtual std::unique_ptr<SampleStream> Stream(size_t begin, size_t end, WorkerPool& workers,
                                               int threads) const = 0;
  // Lines for the closing summary on the samples streamed so far, such as how many carry an EXIF rotation.
  virtual std::vector<std::string> Notes() const { return {}; }
};

struct Input {
  std::vector<std::string> classes;  // One list for all splits.
  std::vector<std::unique_ptr<InputSplit>> splits;
  std::vector<std::string> notes;  // Lines for the closing summary, such as what was ignored.
};

struct InputContext {
  uint64_t seed = 0;
  // Only samples whose order lies in this range, ends included, will be streamed. All are listed.
  uint64_t first_order = 0, last_order = UINT64_MAX;
  std::vector<std::string> known_classes;  // They keep their labels, and new ones follow.
  std::string scratch;  // A folder for spilling, which may not exist yet. The caller removes it.
  Log log = LogToStderr;
  std::stop_token stop;
};

// Fails quickly if a root cannot be opened.
absl::Status CheckRoots(const InputOptions& options);

// Lists and labels everything, and reports what does not fit, before any long work that can wait.
absl::StatusOr<Input> OpenInput(const InputOptions& options, const InputContext& context);

}  // namespace shardpack
