#include "tools/cli/splits.h"

namespace shardpack::cli {

absl::Status ForEachDataset(const DatasetArguments& arguments,
                            const std::function<absl::Status(const std::string&, StoredDataset&)>& visit) {
  const auto dataset = arguments.OpenStored(arguments.location);
  if (dataset.ok()) return visit(arguments.location, **dataset);
  const auto splits = NotFound.Matches(dataset.status()) ? arguments.Splits() : std::vector<std::string>();
  if (splits.empty()) return dataset.status();
  absl::Status last_failure;
  for (const std::string& split : splits) {
    const std::string location = JoinLocation(arguments.location, split);
    const auto part = arguments.OpenStored(location);
    const absl::Status status = part.ok() ? visit(location, **part) : part.status();
    if (status.ok()) continue;
    if (!last_failure.ok()) LogToStderr("error: " + Message(last_failure));
    last_failure = status;
  }
  return last_failure;
}

}  // namespace shardpack::cli
