#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardread/last.h"
#include "shardread/output.h"
#include "shardread/recipe.h"
#include "shardread/source.h"
#include "shardread/tensor.h"

namespace shardread {

enum class Device { kCpu, kCuda };

// Where JPEGs are decoded and resized. Every choice gives the same batches. kCuda needs Device::kCuda, and
// has not yet run on a GPU. kCudaOnHost needs Device::kCpu, and runs the GPU's kernels on the CPU, slowly,
// for tests.
enum class DecodeOn { kCpu, kCuda, kCudaOnHost };

// This rank's place in a job, and a way to reach the others. See <shardread/nccl.h> and <shardread/mpi.h>.
struct Group {
  int rank = 0, size = 1;
  // Gathers `bytes` from each rank into `all`, in the order of the ranks. Both are host memory.
  // It is only ever called on the thread that calls the reader, and throws if it fails.
  std::function<void(const void* own, void* all, size_t bytes)> all_gather;
};

struct Options {
  // What a batch holds.
  int batch_size = 256;  // Of each rank.
  Recipe recipe;
  DType dtype = DType::kFloat32;
  Layout layout = Layout::kNCHW;
  // The fields to read; empty for all. With a recipe, they name the image and then its mask.
  std::vector<std::string> fields;
  // If set, no sample is read, and batches hold only ids, labels and seeds. It cannot go with a recipe.
  bool plan_only = false;

  // The order. These must be the same on every rank.
  uint64_t seed = 0;
  std::optional<bool> shuffle;  // Unset: true, except with Recipe::evaluation.
  std::optional<Last> last;     // Unset: kExact for raw samples and Recipe::evaluation, else kDrop.
  int64_t shuffle_window = 0;   // Samples that are held and permuted together. 0: about 235 MB of them.
  int64_t epoch_samples = 0;    // Of all ranks together. 0: the sum of each source's size times its repeat.
  int augment_repeats = 1;      // How often each sample that is read is delivered, in different batches.
  // How many parts an epoch is divided into; 0 gives one for each rank. Every world size that divides this
  // number gets the same global batches. Each part takes the memory of one shuffle window.
  int partitions = 0;
  // The number of machines. Each shard then goes to the same machine in every epoch, so that its cache is
  // reused. Ranks must be numbered machine by machine.
  int nodes = 1;
  LabelRule label_rule = LabelRule::kName;

  // If unset, these come from `group`, or else from the launcher (torchrun, Open MPI, MPICH or a Slurm step).
  // With neither, this is rank 0 of 1.
  std::optional<int> rank, world_size;
  // With a group, each Reader::Epoch first checks that all ranks agree.
  std::optional<Group> group;

  // Where batches go.
  Device device = Device::kCpu;
  std::optional<int> cuda_device;  // Unset: the thread's current GPU or, if that is 0, the local rank's.
  void* stream = nullptr;          // The cudaStream_t that uses the batches. It must outlive them.

  int threads = 0;  // Decoding threads. 0: this rank's share of the cores.
  // How many epochs the trainer will run, so that later ones are not read ahead. 0: not known.
  int64_t planned_epochs = 0;
  // How many damaged samples this rank may replace with others before it fails.
  int64_t max_bad_samples = 0;
  // If the trainer waits for a fifth of a period this long, the reader logs its bottleneck. 0: never.
  double warn_after_seconds = 30;
  Logger log;

  DecodeOn decode = DecodeOn::kCpu;
  // Which shuffle to use. 2 mixes better, and 1 is that of release 1.0. It must be the same on every rank.
  int order = 1;
  // The bytes that the reader's queues and decoders may take. 0: SHARDPACK_MEMORY_LIMIT, or else a quarter to
  // a half of this rank's share of the memory that its cgroup or machine has.
  uint64_t memory_limit = 0;
  // If there are any, a batch holds these in the place of the recipe's views, or of raw samples.
  std::vector<Output> outputs = {};
};

}  // namespace shardread
