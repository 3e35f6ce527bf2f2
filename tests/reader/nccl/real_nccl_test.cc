#include <nccl.h>

#include "shardread/nccl.h"
#include "tests/reader/cuda/gpu_support.h"
#include "tests/reader/nccl/errors.h"

namespace shardpack::testing {
namespace {

TEST_CASE("a null communicator is refused") {
  shardread::Options options;
  ncclComm_t comm = nullptr;
  for (ncclComm_t* address : {&comm, static_cast<ncclComm_t*>(nullptr)}) {
    CheckThrows([&] { shardread::UseNccl(options, address); }, shardread::ErrorCode::kInvalidArgument,
                "the NCCL communicator is null");
  }
  CHECK_FALSE(options.group);
}

// What lets a trainer clean up as usual after an abort.
TEST_CASE("NCCL accepts a null communicator for clean-up") {
  CHECK(ncclCommDestroy(nullptr) == ncclSuccess);
  CHECK(ncclCommAbort(nullptr) == ncclSuccess);
}

// NCCL refuses two ranks on one GPU.
TEST_CASE("one rank gathers on a real GPU") {
  SKIP_WITHOUT_GPU();
  const int device = Must(CudaDeviceCount()) - 1;
  REQUIRE_CUDA(cudaSetDevice(device));
  ncclUniqueId id;
  REQUIRE(ncclGetUniqueId(&id) == ncclSuccess);
  ncclConfig_t config = NCCL_CONFIG_INITIALIZER;
  config.blocking = GENERATE(1, 0);
  ncclComm_t comm = nullptr;
  const ncclResult_t started = ncclCommInitRankConfig(&comm, 1, id, 0, &config);
  REQUIRE((started == ncclSuccess || started == ncclInProgress));

  shardread::Options options;
  shardread::UseNccl(options, &comm, 120);
  CHECK(options.device == shardread::Device::kCuda);
  CHECK(options.cuda_device == device);
  const shardread::Group group = options.group.value_or(shardread::Group{-1, -1});
  REQUIRE(group.rank == 0);
  REQUIRE(group.size == 1);
  for (const size_t bytes : {1, 256, 5000}) {
    std::string own, all(bytes, '?');
    for (size_t i = 0; i < bytes; ++i) own += static_cast<char>('a' + (i + bytes) % 23);
    group.all_gather(own.data(), all.data(), bytes);
    CHECK(all == own);
  }
  int current = -1;
  REQUIRE_CUDA(cudaGetDevice(&current));
  CHECK(current == device);
  REQUIRE(comm != nullptr);
  ncclCommAbort(comm);
}

}  // namespace
}  // namespace shardpack::testing
