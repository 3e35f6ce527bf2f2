// Errors inside the project. A message names the file, the cause and the remedy.
#pragma once

#include <string>
#include <string_view>
#include <utility>

#include "absl/status/status.h"
#include "absl/status/statusor.h"
#include "absl/strings/str_format.h"

#define RETURN_IF_ERROR(expression)                                            \
  do {                                                                         \
    if (absl::Status failure_ = (expression); !failure_.ok()) return failure_; \
  } while (false)

#define SHARDPACK_PASTE_(a, b) a##b
#define SHARDPACK_PASTE(a, b) SHARDPACK_PASTE_(a, b)
#define SHARDPACK_ASSIGN_OR_RETURN_(result, target, expression) \
  auto result = (expression);                                   \
  if (!result.ok()) return std::move(result).status();          \
  target = *std::move(result)
#define ASSIGN_OR_RETURN(target, expression) \
  SHARDPACK_ASSIGN_OR_RETURN_(SHARDPACK_PASTE(result_, __LINE__), target, expression)

namespace shardpack {

// Makes a status of one kind from a printf-style message.
template <absl::StatusCode kCode>
struct ErrorKind {
  template <typename... Args>
  [[gnu::cold]] absl::Status operator()(const absl::FormatSpec<Args...>& format, const Args&... args) const {
    return absl::Status(kCode, absl::StrFormat(format, args...));
  }
  bool Matches(const absl::Status& status) const { return status.code() == kCode; }
};

// Each kind maps to one shardread::ErrorCode. <shardread/error.h> says what they mean.
inline constexpr ErrorKind<absl::StatusCode::kInvalidArgument> InvalidArgument;
inline constexpr ErrorKind<absl::StatusCode::kNotFound> NotFound;
inline constexpr ErrorKind<absl::StatusCode::kDataLoss> Damaged;
inline constexpr ErrorKind<absl::StatusCode::kUnavailable> IoError;
inline constexpr ErrorKind<absl::StatusCode::kUnimplemented> Unsupported;
inline constexpr ErrorKind<absl::StatusCode::kFailedPrecondition> Mismatch;
inline constexpr ErrorKind<absl::StatusCode::kDeadlineExceeded> Timeout;
inline constexpr ErrorKind<absl::StatusCode::kAborted> DeviceError;

// Whether an error is a sample's own fault. An outage of the storage is no reason to go on without a sample.
inline bool IsBadSample(const absl::Status& status) {
  return Damaged.Matches(status) || Unsupported.Matches(status);
}

// "cannot ACTION PATH: reason; remedy", for a failed system call.
absl::Status SystemError(int error_number, std::string_view action, std::string_view path);

// The same error with text before and after its message.
absl::Status Annotate(const absl::Status& status, std::string_view before, std::string_view after = "");

inline std::string Message(const absl::Status& status) { return std::string(status.message()); }

}  // namespace shardpack
