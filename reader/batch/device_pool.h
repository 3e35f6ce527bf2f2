// Batches on a GPU. docs/reference/reader.md gives the rules of the hand-over.
#pragma once

#include <memory>

#include "reader/batch/device.h"
#include "reader/batch/tensor_pool.h"

namespace shardpack {

// Acquire may wait for an earlier tensor's copy. Destroying the pool, or a tensor after its pool, waits
// for the work that uses the memory being freed. Nothing else waits for the device. Pools may share a device.
absl::StatusOr<std::unique_ptr<TensorPool>> NewDevicePool(const TensorSpec& largest, int depth,
                                                          std::shared_ptr<Device> device);

}  // namespace shardpack
