// Keeps a class's label the same in splits that are packed one at a time.
#pragma once

#include <string>
#include <vector>

#include "packer/input/option_spelling.h"
#include "packer/output/publish.h"

namespace shardpack {

// If the output is one of several splits, returns the longest class list of the others.
std::vector<std::string> ClassesOfOtherSplits(const Workspace& workspace, const OldOutput& old);

// Splits that share a list of classes go on sharing it. This adds to `datasets` the other splits that must
// grow.
void ExtendOtherSplits(const OldOutput& old, std::vector<NewDataset>& datasets);

// Names the first class of the dataset `shown` that has another label in `after`. Empty if none has.
std::string DescribeMovedLabel(const std::vector<std::string>& before, const std::vector<std::string>& after,
                               const std::string& shown);

// Warns if the output is named like out/val, and a separate dataset such as out/train labels a class
// otherwise.
void WarnOfOtherLabelsBeside(const std::string& output, const std::vector<std::string>& classes,
                             const Log& log, OptionSpelling spell);

}  // namespace shardpack
