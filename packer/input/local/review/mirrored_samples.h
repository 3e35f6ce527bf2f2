#pragma once

#include "packer/input/local/review/review.h"

namespace shardpack {

// Finds images whose masks, depth maps or the like became samples of their own. It refuses masks that are
// beyond doubt, and warns of the rest.
absl::Status CheckMirroredSamples(const Outcome& outcome);

}  // namespace shardpack
