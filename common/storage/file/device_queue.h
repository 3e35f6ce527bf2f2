#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string>

#include "common/base/descriptor.h"
#include "common/storage/file/file_lock.h"

namespace shardpack {

// Reads large ranges through the page cache so that the disk or mount behind a folder runs at full speed.
//
// A range is first queued, whole and exactly, with WILLNEED, and then copied out. The kernel's own read-ahead
// would keep too little in flight for a distant server, and would overshoot each range's end. On slow storage
// the ranks of a machine take turns to queue, but wait for their data at the same time. A disk then sees one
// stream, and a network link still sees many requests.
class DeviceQueue {
 public:
  explicit DeviceQueue(std::string folder) : folder_(std::move(folder)) {}

  // Call once for each file, before Read.
  static void Adopt(const Descriptor& file);

  // Opening a file on a FUSE mount drops its cached pages, also those that another rank has queued and
  // not yet copied. Call this before opening one for a read of `size`, and hold the result until it is open.
  FileLock::Held WaitUntilUnread(const std::string& path, uint64_t size);

  // Like Descriptor::ReadAt.
  int64_t Read(const std::string& path, const Descriptor& file, uint64_t offset, char* out, uint64_t size);

 private:
  FileLock* Turns();  // Null while none are taken.

  const std::string folder_;
  std::once_flag lock_opened_;
  std::shared_ptr<FileLock> lock_;
  // A running mean; storage counts as slow until it shows otherwise.
  std::atomic<double> seconds_per_byte_ = 1e-8;
  std::atomic<int> synchronous_in_a_row_ = 0;
};

}  // namespace shardpack
