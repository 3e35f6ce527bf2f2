#pragma once

#include <string>
#include <vector>

#include "common/base/status.h"
#include "common/format/manifest.h"
#include "shardread/reader.h"

namespace shardpack::cli {

inline constexpr int kMaxSheetImages = 1024;

// The outputs for each view's image and, if `annotated`, for the masks, boxes and captions that the dataset
// has.
std::vector<shardread::Output> OutputsToDraw(const Manifest& manifest, int views, bool annotated);

// A PNG of a batch of those outputs, in uint8 and NHWC.
absl::StatusOr<std::string> DrawBatch(const shardread::Batch& batch,
                                      const std::vector<shardread::Output>& outputs,
                                      const std::vector<std::string>& classes);

}  // namespace shardpack::cli
