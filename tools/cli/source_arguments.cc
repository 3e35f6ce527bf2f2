#include "tools/cli/source_arguments.h"

namespace shardpack::cli {

void DeclareSourceOptions(Command& command, SourceOptions& options) {
  command.footer = "SRC holds a folder for each class, or train/ and val/ that do. It is never changed.\n\n" +
                   command.footer;
  command.Add({"--check", "full|header", "Check each image to its end, or only its header (default full)",
               Choice<Check>(options.check, {{"full", Check::kFull}, {"header", Check::kHeader}})});
}

}  // namespace shardpack::cli
