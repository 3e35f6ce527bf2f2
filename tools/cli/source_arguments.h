#pragma once

#include "packer/input/input_options.h"
#include "tools/cli/command.h"

namespace shardpack::cli {

// Adds to `build` the options and help that say what to make of the source. `options` must outlive it.
void DeclareSourceOptions(Command& command, InputOptions& options);

}  // namespace shardpack::cli
