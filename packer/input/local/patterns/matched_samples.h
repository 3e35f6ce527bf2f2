// Turns the files that patterns have matched into samples.
#pragma once

#include "packer/input/input.h"
#include "packer/input/local/layout/draft.h"
#include "packer/input/local/patterns/file_matches.h"

namespace shardpack {

struct SampleTarget {
  std::function<Split&(const FileMatches::Sample&)> split_of;
  std::optional<std::string> sole_class;  // Of all samples, in place of {class}.
  bool as_clips = false;                  // The images of a folder are the frames of one sample.
  // A clip in such a folder is named after its parent, as video/frames is beside video/masks.
  std::function<bool(std::string_view)> holds_only_frames;
};

// Marks what became of the files.
void AddMatchedSamples(const FileMatches& matches, const SampleTarget& target, Inventory& inventory,
                       Draft& draft);

// Adds the samples that the user's patterns describe.
absl::Status AddPatternSamples(const InputOptions& options, Inventory& inventory, Draft& draft,
                               const InputContext& context);

// The dataset for each name of a split in an input: "val" for "Validation", unless two would then be one.
std::map<std::string, std::string> NameSplitDatasets(const std::set<std::string>& names);

}  // namespace shardpack
