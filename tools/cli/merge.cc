#include "packer/job/parts.h"
#include "tools/cli/command.h"
#include "tools/cli/pack_summary.h"

namespace shardpack::cli {

Command MergeCommand() {
  const auto output = std::make_shared<std::string>();
  return {"merge",
          "Publish a dataset that was packed in parts",
          "It renames the parts' shards and copies nothing. If parts are missing, it names them.\n\n"
          "Example: mpirun -n 8 shardpack build /imagenet out/ --part auto && shardpack merge out/",
          {{"OUT", "", "The folder that 'build --part' wrote to", Text(*output)}},
          [output]() -> absl::Status {
            ASSIGN_OR_RETURN(const PackSummary summary, Merge(*output, LogToStderr));
            PrintSummary(summary);
            return absl::OkStatus();
          }};
}

}  // namespace shardpack::cli
