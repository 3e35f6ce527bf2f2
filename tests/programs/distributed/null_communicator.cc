// Uses the installed shardread::nccl from C++17, with no header of CUDA or NCCL.
#include <shardread/nccl.h>

#include <cstdio>

int main() try {
  shardread::Options options;
  ncclComm* comm = nullptr;
  shardread::UseNccl(options, &comm);
  return 0;
} catch (const shardread::Error& error) {
  std::puts(error.what());
  return 1;
}
