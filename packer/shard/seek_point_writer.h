#pragma once

#include <optional>
#include <string>

#include "common/format/index_builder.h"
#include "packer/output/output_files.h"

namespace shardpack {

// Writes a shard's seek file. The file is created only if some sample has seek points.
class SeekPointWriter {
 public:
  explicit SeekPointWriter(std::string path = "") : path_(std::move(path)) {}

  // Add samples in the order of the index.
  absl::Status Add(const SampleRecord& sample);
  // Syncs and closes.
  absl::Status Finish();

 private:
  absl::Status Flush();

  std::string path_, pending_;
  std::optional<OutputFile> file_;
};

}  // namespace shardpack
