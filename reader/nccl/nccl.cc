#include "shardread/nccl.h"

#include "reader/nccl/gatherer.h"

namespace shardread {

using namespace shardpack;

namespace {

void Raise(const absl::Status& status) {
  if (status.ok()) return;
  ErrorCode code = ErrorCode::kDevice;
  if (Timeout.Matches(status)) code = ErrorCode::kTimeout;
  if (InvalidArgument.Matches(status)) code = ErrorCode::kInvalidArgument;
  throw Error(code, Message(status));
}

}  // namespace

void UseNccl(Options& options, ncclComm** comm, double timeout_seconds) {
  const auto opened = NcclGatherer::Open(comm, timeout_seconds);
  Raise(opened.status());
  const std::shared_ptr<NcclGatherer>& gatherer = *opened;
  options.group =
      Group{gatherer->rank(), gatherer->size(), [gatherer](const void* own, void* all, size_t bytes) {
              Raise(gatherer->Gather(static_cast<const char*>(own), static_cast<char*>(all), bytes));
            }};
  options.device = Device::kCuda;
  options.cuda_device = gatherer->device();
}

}  // namespace shardread
