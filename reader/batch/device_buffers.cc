#include "reader/batch/device_buffers.h"

#include <algorithm>
#include <utility>

namespace shardpack {

absl::StatusOr<std::unique_ptr<StagingBuffer>> StagingBuffer::Create(Device& device, size_t bytes) {
  ASSIGN_OR_RETURN(DeviceResource memory, device.AllocatePinned(bytes));
  ASSIGN_OR_RETURN(DeviceResource copied, device.NewEvent());
  return std::make_unique<StagingBuffer>(device, std::move(memory), std::move(copied));
}

StagingBuffer::StagingBuffer(Device& device, DeviceResource memory, DeviceResource copied)
    : device_(device), memory_(std::move(memory)), copied_(std::move(copied)) {}

// A wait fails only when the device is broken or gone, and then no work is running.
StagingBuffer::~StagingBuffer() { AwaitCopy().IgnoreError(); }

absl::Status StagingBuffer::EndCopy() { return device_.Record(copied_.get(), device_.copy_stream()); }

absl::Status StagingBuffer::AwaitCopy() { return device_.HostWait(copied_.get()); }

absl::StatusOr<std::unique_ptr<OutputBuffer>> OutputBuffer::Create(Device& device, size_t bytes) {
  ASSIGN_OR_RETURN(DeviceResource memory, device.AllocateDevice(bytes));
  ASSIGN_OR_RETURN(DeviceResource written, device.NewEvent());
  return std::make_unique<OutputBuffer>(device, std::move(memory), std::move(written));
}

OutputBuffer::OutputBuffer(Device& device, DeviceResource memory, DeviceResource written)
    : device_(device), memory_(std::move(memory)), written_(std::move(written)) {}

OutputBuffer::~OutputBuffer() {
  device_.HostWait(written_.get()).IgnoreError();
  for (size_t i = 0; i < pending_reads_; ++i) device_.HostWait(read_[i].get()).IgnoreError();
}

absl::Status OutputBuffer::BeginWrite() {
  for (size_t i = 0; i < pending_reads_; ++i) {
    RETURN_IF_ERROR(device_.StreamWait(device_.copy_stream(), read_[i].get()));
  }
  return absl::OkStatus();
}

absl::Status OutputBuffer::EndWrite() {
  RETURN_IF_ERROR(device_.Record(written_.get(), device_.copy_stream()));
  pending_reads_ = 0;  // `written_` now stands for them too.
  return absl::OkStatus();
}

absl::Status OutputBuffer::BeginRead(void* stream) {
  if (std::find(readers_.begin(), readers_.end(), stream) != readers_.end()) return absl::OkStatus();
  if (read_.size() == readers_.size()) {
    ASSIGN_OR_RETURN(DeviceResource event, device_.NewEvent());
    read_.push_back(std::move(event));
  }
  // A trial run of EndReads: a stream of another GPU is refused now, while there is a caller to tell.
  RETURN_IF_ERROR(device_.Record(read_[readers_.size()].get(), stream));
  RETURN_IF_ERROR(device_.StreamWait(stream, written_.get()));
  readers_.push_back(stream);
  return absl::OkStatus();
}

absl::Status OutputBuffer::EndReads() {
  // With no readers, as for a batch that was never published, earlier reads stay pending.
  if (readers_.empty()) return absl::OkStatus();
  absl::Status status;
  for (size_t i = 0; i < readers_.size(); ++i) status.Update(device_.Record(read_[i].get(), readers_[i]));
  pending_reads_ = readers_.size();
  readers_.clear();
  return status;
}

}  // namespace shardpack
