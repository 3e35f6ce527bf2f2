#include "tools/cli/splits.h"

#include <algorithm>

#include "common/base/log.h"
#include "packer/output/output_files.h"

namespace shardpack::cli {
namespace {

// Only a folder can be listed; a URL gives no names.
void WarnOfOtherDatasets(const std::string& location, const std::vector<std::string>& splits) {
  for (const std::string& name : NamesIn(location).value_or(std::vector<std::string>())) {
    const std::string folder = JoinLocation(location, name);
    if (std::count(splits.begin(), splits.end(), name) > 0 ||
        !Exists(JoinLocation(folder, std::string(kManifestName))))
      continue;
    LogToStderr(
        absl::StrFormat("warning: leaving out %s, a dataset that is none of these splits; name it on its own",
                        Printable(folder)));
  }
}

}  // namespace

absl::Status ForEachDataset(const DatasetArguments& arguments,
                            const std::function<absl::Status(const std::string&, StoredDataset&)>& visit) {
  const auto dataset = arguments.OpenStored(arguments.location);
  if (dataset.ok()) return visit(arguments.location, **dataset);
  const auto splits = NotFound.Matches(dataset.status()) ? arguments.Splits() : std::vector<std::string>();
  if (splits.empty()) return dataset.status();
  WarnOfOtherDatasets(arguments.location, splits);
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
