#pragma once

#include "packer/input/local/review/review.h"

namespace shardpack {

// Warns if the classes look like something else: splits, parts of a download, groups of classes, or values
// that are no classes at all.
void WarnOfDoubtfulClasses(const Outcome& outcome);

}  // namespace shardpack
