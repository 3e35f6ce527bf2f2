#include "common/format/limits.h"

#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {

absl::Status CheckLimits(const Manifest& manifest) {
  if (manifest.classes.size() > kMaxClassNames) {
    return Unsupported("it has %s classes, over the limit of %s; keep such labels in a field of each sample",
                       FormatCount(manifest.classes.size()), FormatCount(kMaxClassNames));
  }
  for (const ShardInfo& shard : manifest.shards) {
    if (shard.index_bytes <= kMaxIndexBytes) continue;
    return Unsupported("the index of %s has %s, over the limit of %s; pack it in smaller shards",
                       Printable(shard.name), FormatSize(shard.index_bytes), FormatSize(kMaxIndexBytes));
  }
  return absl::OkStatus();
}

}  // namespace shardpack
