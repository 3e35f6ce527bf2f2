#pragma once

#include <functional>
#include <string>

#include "tools/cli/dataset_arguments.h"

namespace shardpack::cli {

// Calls `visit` for the dataset, or for each split if the location holds splits. One split's failure
// does not keep it from the others.
absl::Status ForEachDataset(
    const DatasetArguments& arguments,
    const std::function<absl::Status(const std::string& location, StoredDataset&)>& visit);

}  // namespace shardpack::cli
