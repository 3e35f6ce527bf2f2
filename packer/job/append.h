// What adding to a dataset must get right: its labels, and samples that it has already.
#pragma once

#include <string>
#include <vector>

#include "packer/job/pack.h"
#include "packer/job/selection.h"
#include "packer/output/old_output.h"

namespace shardpack {

// The manifest of the output's dataset or, out of its splits, the one with the most classes. Null if none.
const Manifest* LeadingManifest(const Workspace& workspace, const OldOutput& old);

// Whether every label of `before` means the same in `after`.
bool KeepsLabels(const std::vector<std::string>& before, const std::vector<std::string>& after);

// Fails unless samples as `described` can join the split, or make a new one.
absl::Status CheckAppendable(const Workspace& workspace, const OldOutput& old, const std::string& split,
                             const Manifest& described);

// Those of the `candidates`, one run, that are to be added to the dataset in `folder`.
absl::StatusOr<Selection> SelectNewSamples(const std::string& folder, const InputSplit& split,
                                           const std::vector<std::string>& roots, const Selection& candidates,
                                           Existing existing, int threads, const Log& log);

absl::StatusOr<std::vector<std::string>> ReadSkippedLines(const std::string& folder);

// The lines of the folder's kSkippedName that are about selected samples.
absl::StatusOr<std::vector<std::string>> FindRetried(const std::string& folder, const InputSplit& split,
                                                     const Selection& selection);

}  // namespace shardpack
