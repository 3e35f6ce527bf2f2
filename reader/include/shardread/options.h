#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "shardread/last.h"
#include "shardread/recipe.h"
#include "shardread/source.h"
#include "shardread/tensor.h"

namespace shardread {

enum class Device { kCpu, kCuda };

// The ranks of a job, and a way for them to talk. <shardread/nccl.h> and <shardread/mpi.h> make one.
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
  // The fields that raw samples hold, or those of a recipe's image and then its mask. Empty: all.
  std::vector<std::string> fields;
  // Without a recipe: batches hold ids, labels and seeds alone, and no sample is read.
  bool plan_only = false;

  // The order. These must be the same on every rank.
  uint64_t seed = 0;
  std::optional<bool> shuffle;  // Unset: true, except with Recipe::evaluation.
  std::optional<Last> last;     // Unset: kExact for raw samples and Recipe::evaluation, else kDrop.
  int64_t shuffle_window = 0;   // Samples that are held and permuted together. 0: about 235 MB of them.
  int64_t epoch_samples = 0;    // Of all ranks together. 0: the sum of each source's size times its repeat.
  int augment_repeats = 1;      // Deliveries, in different batches, of each sample that is read.
  // Fixes the global batches for every world size that divides it, at a window's memory each. 0: one a rank.
  int partitions = 0;
  // Keeps each shard on one of this many nodes in every epoch, for their caches. Ranks count node by node.
  int nodes = 1;
  LabelRule label_rule = LabelRule::kName;

  // Who we are. Unset: from `group`, or else from torchrun, Open MPI, MPICH or a Slurm step, or else 0 of 1.
  std::optional<int> rank, world_size;
  // With a group, each Reader::Epoch first checks that all ranks agree.
  std::optional<Group> group;

  // Where batches go.
  Device device = Device::kCpu;
  std::optional<int> cuda_device;  // Unset: the local rank's.
  void* stream = nullptr;          // The cudaStream_t that uses the batches. It must outlive them.

  int threads = 0;  // That decode. 0: this rank's share of the cores.
  // How many epochs the trainer will run, so that later ones are not read ahead. 0: not known.
  int64_t planned_epochs = 0;
  // Damaged samples that this rank may replace with others, before it fails.
  int64_t max_bad_samples = 0;
  // Logs what limits the reader when the trainer waits for a fifth of such a period. 0: never.
  double warn_after_seconds = 30;
  Logger log;
};

}  // namespace shardread
