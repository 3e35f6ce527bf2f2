// What the rest of the packer knows of the data that it packs. Each kind of input implements InputSplit.
#pragma once

#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "common/base/hash.h"
#include "common/base/log.h"
#include "common/base/stop.h"
#include "common/base/text_file.h"
#include "packer/input/input_options.h"
#include "packer/input/invocation.h"

namespace shardpack {

// The samples of one dataset, in shuffled order. Any thread may call it. If a sample itself is bad, the error
// is Damaged or Unsupported and does not name the sample.
class InputSplit {
 public:
  struct Facts {
    uint64_t bytes = 0;
    uint64_t stamp = 0;  // Changes with the size or time of any file of the sample, so that a resume notices.

    void Add(const Facts& file) {
      bytes += file.bytes;
      stamp = Hash({reinterpret_cast<const char*>(&file.stamp), sizeof(file.stamp)}, stamp);
    }
  };
  // Gives memory for that many bytes, or null if the read should give up.
  using Allocate = std::function<char*(uint64_t bytes)>;

  virtual ~InputSplit() = default;

  virtual size_t size() const = 0;
  virtual std::string_view source_path(size_t sample) const = 0;
  // The hash of the source path under the seed. Samples are sorted by it, and then by source path.
  virtual uint64_t order(size_t sample) const = 0;
  // The sample without its key and its fields' bytes. This reads nothing, and may leave it to Read to list
  // the fields.
  virtual SampleInput Outline(size_t sample) const = 0;
  // Where the user can find the sample, for messages.
  virtual std::string Locate(size_t sample) const = 0;

  // Asks about the sample's files without reading them. This may cost a round trip.
  virtual absl::StatusOr<Facts> Examine(size_t sample) const = 0;
  // Reads the bytes of the fields into the sample's `outline`.
  virtual absl::StatusOr<Facts> Read(size_t sample, SampleInput& outline, const Allocate& allocate) const = 0;

  // Says that no sample before this one will be read again. Only one thread calls it.
  virtual void PassTo(size_t /*sample*/) const {}

  std::string name;  // Of its folder in the output. It is empty if the input has no splits.
  SampleSettings settings;
  uint64_t left_unlabelled = 0;  // Samples that were left out, since no label file has a row for them.
  std::optional<uint64_t> rows;  // Set if a dry run has listed only the first of this many.
};

struct Input {
  std::vector<std::unique_ptr<InputSplit>> splits;
  std::vector<std::string> notes;  // Lines for the closing summary, such as which files were ignored.
  Invocation::Options patterns;    // That describe the files as they were understood.
};

// What the job tells an input.
struct InputContext {
  uint64_t seed = 0;
  // The input lists every sample, but only those whose order is in this closed range will be read.
  uint64_t first_order = 0, last_order = UINT64_MAX;
  std::vector<std::string> known_classes;     // These keep their labels, and new classes follow them.
  std::vector<std::string> replaced_classes;  // Of the dataset that is overwritten.
  std::vector<ColumnInfo> known_columns;      // Of the dataset that is appended to.
  std::string scratch;  // A folder for temporary files. It may not exist yet, and the job removes it.
  Log log = LogToStderr;
  std::stop_token stop;
  OptionSpelling spell, spell_in_notes;
  Invocation invocation;
  std::string encoding;  // Of tables and of the names in zips.
  bool strict = false;   // A bad box is an error.

  TextReading reading() const { return {encoding, log, spell("encoding")}; }
};

// Fails quickly if the options conflict or a root cannot be opened.
absl::Status CheckInput(const InputOptions& options, OptionSpelling spell);

// Lists and labels every sample, so that the user hears of what does not fit before the long work starts.
absl::StatusOr<Input> OpenInput(const InputOptions& options, const InputContext& context);

}  // namespace shardpack
