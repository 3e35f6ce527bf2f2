// Batches on a GPU. docs/reference/reader.md gives the rules of the hand-over.
#pragma once

#include <memory>

#include "reader/batch/batch_pool.h"
#include "reader/batch/device.h"

namespace shardpack {

// Acquire may wait for an earlier batch's copy. Destroying the pool, or a batch after its pool, waits
// for the work that uses the memory being freed. Nothing else waits for the device.
absl::StatusOr<std::unique_ptr<BatchPool>> NewDevicePool(const BatchPoolOptions& options,
                                                         std::shared_ptr<Device> device);

}  // namespace shardpack
