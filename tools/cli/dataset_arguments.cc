#include "tools/cli/dataset_arguments.h"

#include "reader/setup/open_options.h"

namespace shardpack::cli {

void DatasetArguments::Declare(Command& command, const char* help) {
  command.Add({"DATASET", "", help, Text(location)});
  command.Add({"--timeout", "SECONDS", "For one read, retries included (default 300)",
               Parsed(open.timeout_seconds, ParseAmount)});
}

void DatasetArguments::DeclareCache(Command& command) {
  command.Add({"--cache", "FOLDER", "Keep what is read in this local folder (default: SHARDPACK_CACHE)",
               Text(open.cache_folder)});
  command.Add({"--cache-size", "SIZE", "The cache's limit (default: what the disk can spare)",
               Parsed(open.cache_bytes, ParseSize)});
}

absl::StatusOr<std::shared_ptr<StoredDataset>> DatasetArguments::OpenStored(const std::string& at) const {
  ASSIGN_OR_RETURN(DatasetOptions options, ResolveOpenOptions(open));
  options.cache = {};
  return StoredDataset::Open(at, options);
}

std::vector<std::string> DatasetArguments::Splits() const {
  const absl::StatusOr<DatasetOptions> options = ResolveOpenOptions(open);
  if (!options.ok()) return {};
  return StoredDataset::ListSplits(location, *options).value_or(std::vector<std::string>());
}

}  // namespace shardpack::cli
