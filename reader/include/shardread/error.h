#pragma once

#include <stdexcept>
#include <string>

#define SHARDREAD_API __attribute__((visibility("default")))

namespace shardread {

enum class ErrorCode {
  kInvalidArgument = 1,  // An option or call that cannot work.
  kNotFound = 2,         // A dataset or file that is not there.
  kDamaged = 3,          // Bytes that fail their checks.
  kIo = 4,               // Storage that failed or refused.
  kUnsupported = 5,      // A version, feature or image format that this library lacks.
  kMismatch = 6,         // A saved state, or another rank, that disagrees with this reader.
  kTimeout = 7,          // Storage or other ranks that did not answer in time.
  kDevice = 8,           // A GPU that is missing or failed.
  kInternal = 9,         // Out of memory or threads, or a bug of ours.
};

// The only exception type that this library throws. what() names the file, the cause and the remedy.
class SHARDREAD_API Error : public std::runtime_error {
 public:
  Error(ErrorCode code, const std::string& message) : std::runtime_error(message), code_(code) {}
  ErrorCode code() const noexcept { return code_; }

 private:
  ErrorCode code_;
};

}  // namespace shardread
