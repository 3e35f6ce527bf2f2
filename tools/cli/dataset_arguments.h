#pragma once

#include <memory>
#include <string>

#include "common/dataset/stored_dataset.h"
#include "shardread/dataset.h"
#include "tools/cli/command.h"

namespace shardpack::cli {

// Where a dataset is, and how to reach it.
struct DatasetArguments {
  std::string location;
  shardread::OpenOptions open;

  void Declare(Command& command, const char* help = "The dataset's folder or URL");
  void DeclareCache(Command& command);

  // Straight from its storage, with no cache.
  absl::StatusOr<std::shared_ptr<StoredDataset>> OpenStored(const std::string& at) const;

  // The splits' names, or none if `location` does not hold splits.
  std::vector<std::string> Splits() const;

  // Visits the dataset, or each split if `location` holds splits. It goes on after a split has failed.
  using Visit = std::function<absl::Status(const std::string& location, StoredDataset&)>;
  absl::Status ForEachDataset(const Visit& visit) const;
};

}  // namespace shardpack::cli
