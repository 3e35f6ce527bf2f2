#include "python/native/memory.h"

#include <nanobind/stl/optional.h>

#include "python/native/dataset.h"
#include "reader/api/access.h"
#include "reader/setup/memory_limit.h"

namespace shardpack::python {

namespace nb = nanobind;
using namespace nb::literals;

void BindMemory(nb::module_& module) {
  module.def(
      "memory_limit",
      [](uint64_t option, std::optional<int> world_size, std::optional<int> local_ranks) {
        return ValueOrThrow(ResolveMemoryLimit(option, world_size, local_ranks));
      },
      "option"_a, "world_size"_a.none(), "local_ranks"_a.none());
  module.def(
      "tar_bytes",
      [](const DatasetHandle& handle) {
        const std::shared_ptr<StoredDataset> stored = shardread::Access::Stored(handle.dataset);
        uint64_t bytes = 0;
        for (const ShardInfo& shard : stored->manifest().shards) bytes += shard.tar_bytes;
        return bytes;
      },
      "dataset"_a);
}

}  // namespace shardpack::python
