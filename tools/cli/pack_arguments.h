// The options of `build` and `index`, which the Python package takes too.
#pragma once

#include "packer/job/adopt/adopt.h"
#include "packer/job/pack.h"
#include "tools/cli/command.h"

namespace shardpack::cli {

// These add all but the sources and the output. What they fill must outlive the command.
void DeclareBuildOptions(Command& command, PackOptions& options, std::optional<std::string>& part);
void DeclareIndexOptions(Command& command, AdoptOptions& options);

// Applies the value of --part, once the other options are known.
absl::Status TakePart(const std::optional<std::string>& part, PackOptions& options);

}  // namespace shardpack::cli
