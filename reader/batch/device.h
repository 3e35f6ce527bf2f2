// What the hand-over of batches needs from a GPU. The rules are CUDA's.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>

#include "common/base/status.h"
#include "reader/batch/element.h"

namespace shardpack {

// Memory or an event. It must be released before its Device, and memory only once no queued work uses it.
using DeviceResource = std::unique_ptr<void, std::function<void(void*)>>;

// Any thread may call any method. A stream runs its work in order, at some later time; only events
// order the work of different streams.
class Device {
 public:
  virtual ~Device() = default;

  // Allocating and freeing memory is slow, and may wait for the whole GPU.
  virtual absl::StatusOr<DeviceResource> AllocatePinned(size_t bytes) = 0;
  virtual absl::StatusOr<DeviceResource> AllocateDevice(size_t bytes) = 0;
  virtual absl::StatusOr<DeviceResource> NewEvent() = 0;

  // These two queue work on the copy stream.
  virtual absl::Status Upload(const void* pinned, void* device, size_t bytes) = 0;
  virtual absl::Status Convert(const Conversion& conversion, const uint8_t* rgb, void* out, int images) = 0;
  virtual void* copy_stream() = 0;

  // The event comes to stand for the work queued on `stream` so far. Until then it counts as complete.
  virtual absl::Status Record(void* event, void* stream) = 0;
  // Later work on `stream` waits for what the event stands for now. The host does not wait.
  virtual absl::Status StreamWait(void* stream, void* event) = 0;

  // These two block the calling thread.
  virtual absl::Status HostWait(void* event) = 0;
  virtual absl::Status DrainCopyStream() = 0;
};

}  // namespace shardpack
