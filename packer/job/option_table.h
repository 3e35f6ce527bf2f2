// Every option of `build` and `index` but the inputs and the output. The command makes its flags and its help
// from these tables, and Python sets its keywords through them, so each option is declared only here.
#pragma once

#include <string>
#include <vector>

#include "packer/job/adopt/adopt.h"
#include "packer/job/option.h"
#include "packer/job/pack.h"

namespace shardpack {

// The entries have names like "shard_size". They write to `options`, which must outlive them.
std::vector<Option> OptionTable(PackOptions& options);
std::vector<Option> OptionTable(AdoptOptions& options);

// Sets one of the PackOptions or AdoptOptions. A switch takes "yes" or "no".
template <typename Options>
absl::Status SetOption(Options& options, const std::string& name, const std::string& value) {
  for (const Option& option : OptionTable(options)) {
    if (option.name != name) continue;
    if (option.value.empty() && value == "no") return absl::OkStatus();
    return Annotate(option.take(value), options.spell(name) + ": ");
  }
  return InvalidArgument("there is no option %s", options.spell(Printable(name)));
}

}  // namespace shardpack
