#pragma once

#include "packer/job/summary.h"
#include "tools/cli/command.h"

namespace shardpack::cli {

// What `build`, `merge` and `index` say of each dataset.
inline void PrintSummary(const PackSummary& summary) {
  for (const SplitSummary& split : summary.splits) {
    const bool names_source = split.source_bytes > 0 && split.old_samples == 0;
    Print("%s: %s of %s in %s, %s%s\n", Printable(split.folder), Quantity(split.samples, "sample"),
          Quantity(split.classes, "class", "classes"), Quantity(split.shards, "shard"),
          FormatSize(split.packed_bytes),
          names_source ? " (from " + FormatSize(split.source_bytes) + ")" : "");
    if (split.old_samples > 0) {
      Print("  appended %s to the %s that it had\n", Quantity(split.samples - split.old_samples, "sample"),
            FormatCount(split.old_samples));
    }
    if (split.existing > 0)
      Print("  passed over %s already in the dataset\n", Quantity(split.existing, "sample"));
    if (split.damaged > 0) {
      Print("  left out %s%s\n", Quantity(split.damaged, "damaged image"),
            split.damaged_list.empty() ? "" : ", listed in " + Printable(split.damaged_list));
    }
  }
  for (const std::string& note : summary.notes) Print("%s\n", note);
}

}  // namespace shardpack::cli
