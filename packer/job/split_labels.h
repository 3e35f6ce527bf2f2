// Keeps a class's label the same in splits that are packed one at a time.
#pragma once

#include <string>
#include <vector>

#include "packer/output/old_output.h"

namespace shardpack {

// Where the output is one of several splits, the longest class list of the others. Otherwise empty.
std::vector<std::string> ClassesOfOtherSplits(const Workspace& workspace, const OldOutput& old);

// For an output such as out/val, where out/train is a dataset of its own and so lends it no labels.
void WarnOfOtherLabelsBeside(const std::string& output, const std::vector<std::string>& classes,
                             const Log& log);

}  // namespace shardpack
