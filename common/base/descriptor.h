#pragma once

#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

#include "common/base/status.h"

namespace shardpack {

// Owns a file descriptor. Calls return -1 or false with errno set, as the system's do.
class Descriptor {
 public:
  explicit Descriptor(int fd = -1) : fd_(fd) {}
  Descriptor(Descriptor&& other) noexcept : fd_(std::exchange(other.fd_, -1)) {}
  Descriptor& operator=(Descriptor other) noexcept {
    std::swap(fd_, other.fd_);
    return *this;
  }
  ~Descriptor() { Close(); }

  static Descriptor Open(const std::string& path, int flags);

  explicit operator bool() const { return fd_ >= 0; }
  int get() const { return fd_; }
  bool Close() { return fd_ < 0 || close(std::exchange(fd_, -1)) == 0; }

  // Reads fewer than `size` bytes only at the end of the file.
  int64_t ReadAt(uint64_t offset, char* out, size_t size) const;
  bool WriteAt(uint64_t offset, std::string_view bytes) const;

 private:
  int fd_;
};

// A whole file or pipe of at most `max_bytes`.
absl::StatusOr<std::string> ReadFile(const std::string& path, uint64_t max_bytes);

}  // namespace shardpack
