#pragma once

#include <string>

#include "common/base/log.h"

namespace shardpack {

// Warns if the dataset's shards differ in their classes by much more than chance. A streaming shuffle
// cannot mend that.
void WarnOfClassSkew(const std::string& folder, const Log& log);

}  // namespace shardpack
