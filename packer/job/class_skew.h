#pragma once

#include <string>

#include "common/base/log.h"

namespace shardpack {

// Warns if the shards differ in their classes by much more than chance. The reader shuffles only a few shards
// at a time, so its batches would be skewed too.
void WarnOfClassSkew(const std::string& folder, const Log& log);

}  // namespace shardpack
