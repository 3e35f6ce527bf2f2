#include "reader/api/access.h"

namespace shardpack {
namespace {

shardread::ErrorCode PublicCode(const absl::Status& status) {
  using shardread::ErrorCode;
  if (InvalidArgument.Matches(status)) return ErrorCode::kInvalidArgument;
  if (NotFound.Matches(status)) return ErrorCode::kNotFound;
  if (Damaged.Matches(status)) return ErrorCode::kDamaged;
  if (IoError.Matches(status)) return ErrorCode::kIo;
  if (Unsupported.Matches(status)) return ErrorCode::kUnsupported;
  if (Mismatch.Matches(status)) return ErrorCode::kMismatch;
  if (Timeout.Matches(status)) return ErrorCode::kTimeout;
  if (DeviceError.Matches(status)) return ErrorCode::kDevice;
  return ErrorCode::kInternal;
}

}  // namespace

void ThrowIfError(const absl::Status& status) {
  if (!status.ok()) throw shardread::Error(PublicCode(status), Message(status));
}

}  // namespace shardpack
