// Written against release 1.1, and never to be changed. It prints with_nccl.txt. A communicator needs a GPU,
// so this shows only that the calls build, link and refuse a null one.
#include <shardread/nccl.h>

#include <iostream>

int main() {
  for (const bool with_timeout : {false, true}) {
    try {
      shardread::Options options;
      ncclComm* comm = nullptr;
      with_timeout ? shardread::UseNccl(options, &comm, 30) : shardread::UseNccl(options, &comm);
    } catch (const shardread::Error& error) {
      std::cout << "invalid " << (error.code() == shardread::ErrorCode::kInvalidArgument) << '\n';
      std::cerr << error.what() << '\n';
    }
  }
}
