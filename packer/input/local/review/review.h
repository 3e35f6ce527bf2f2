// Checks whether an input's samples make sense, whichever layout and options they came from.
#pragma once

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

struct Outcome {
  const Draft& draft;
  const std::vector<std::string>& classes;  // The draft's labels are positions in this.
  const Inventory& inventory;
  const InputOptions& options;
  const InputContext& context;

  bool IsFromRows() const { return draft.patterns.empty(); }
  bool IsGuessed() const { return options.files.empty() && options.layout == Layout::kAuto; }
  bool HasField(Field::Role role) const;
  std::set<std::string_view> ClassFolders() const;  // Of all splits.
};

// Warns of what is probably not meant, and refuses what surely is not.
absl::Status ReviewSamples(const Outcome& outcome);

}  // namespace shardpack
