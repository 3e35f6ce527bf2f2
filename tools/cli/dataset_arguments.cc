#include "tools/cli/dataset_arguments.h"

#include "reader/setup/open_options.h"

namespace shardpack::cli {

void DatasetArguments::Declare(Command& command, const char* help) {
  command.Add({"DATASET", "", help, Text(location)});
  command.Add({"--timeout", "SECONDS", "For one read, retries included (default 300)",
               Parsed(open.timeout_seconds, ParseAmount)});
  command.Add({"--bearer-token", "TOKEN", "For HTTP; SHARDPACK_BEARER_TOKEN keeps it out of the process list",
               Text(open.bearer_token)});
  command.Add(
      {"--header", "'NAME: VALUE'", "An extra HTTP header; may be repeated", Texts(open.headers), true});
  command.Add({"--ca-file", "FILE", "Trust these certificates for HTTPS", Text(open.ca_file)});
  command.Add({"--s3-endpoint", "URL", "An S3 service other than AWS", Text(open.s3_endpoint)});
  command.Add({"--s3-region", "NAME", "The bucket's region (default: AWS_REGION)", Text(open.s3_region)});
  command.Add({"--s3-profile", "NAME", "The AWS profile (default: AWS_PROFILE)", Text(open.s3_profile)});
}

void DatasetArguments::DeclareCache(Command& command) {
  command.Add({"--cache", "FOLDER", "Keep what is read in this local folder (default: SHARDPACK_CACHE)",
               Text(open.cache_folder)});
  command.Add({"--cache-size", "SIZE", "The cache's limit (default: what the disk can spare)",
               Parsed(open.cache_size, ParseSize)});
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
