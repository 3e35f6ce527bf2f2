// The two kinds of buffer on a batch's way to the GPU, each with the events that guard it.
// Their destructors wait for the work that still uses them.
#pragma once

#include <memory>
#include <vector>

#include "reader/batch/device.h"

namespace shardpack {

// Pinned memory that the decoders fill.
class StagingBuffer {
 public:
  static absl::StatusOr<std::unique_ptr<StagingBuffer>> Create(Device& device, size_t bytes);
  StagingBuffer(Device& device, DeviceResource memory, DeviceResource copied);
  ~StagingBuffer();

  uint8_t* data() const { return static_cast<uint8_t*>(memory_.get()); }

  // Call after queuing the copies out of this buffer.
  absl::Status EndCopy();
  // Blocks until the host may write here again.
  absl::Status AwaitCopy();

 private:
  Device& device_;
  DeviceResource memory_, copied_;
};

// Device memory that the trainer reads.
class OutputBuffer {
 public:
  static absl::StatusOr<std::unique_ptr<OutputBuffer>> Create(Device& device, size_t bytes);
  OutputBuffer(Device& device, DeviceResource memory, DeviceResource written);
  ~OutputBuffer();

  uint8_t* data() const { return static_cast<uint8_t*>(memory_.get()); }

  // Around the copy stream's writes, which come after all earlier reads.
  absl::Status BeginWrite();
  absl::Status EndWrite();

  // Around the reads of any number of streams, which come after the writes.
  absl::Status BeginRead(void* stream);
  absl::Status EndReads();

 private:
  Device& device_;
  DeviceResource memory_, written_;
  std::vector<void*> readers_;        // Streams between BeginRead and EndReads.
  std::vector<DeviceResource> read_;  // An event for each reader. Never shrinks.
  size_t pending_reads_ = 0;          // How many of `read_` the next write has to wait for.
};

}  // namespace shardpack
