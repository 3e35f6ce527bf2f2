// host_cost DATASET: the CPU time that an image of the train recipe takes with decode=cuda, against
// decode=cpu. It needs no GPU, as it leaves out the uploads and the launches.
#include <algorithm>
#include <cstdio>
#include <ctime>

#include "reader/api/backends.h"
#include "reader/gpu/host_device.h"
#include "reader/pipeline/pipeline.h"
#include "reader/setup/setup.h"

namespace shardpack {
namespace {

using shardread::DecodeOn;

constexpr int kRounds = 7;
constexpr double kTarget = 0.35;

class IdleDevice final : public HostDevice {
  absl::Status Upload(const void* /*pinned*/, void* /*device*/, size_t /*bytes*/) override { return {}; }
  absl::Status Launch(const AnyKernel& /*kernel*/) override { return {}; }
};

struct Cost {
  double milliseconds, host_share;
};

// Of all threads over one epoch, reading included. Both decoders fill pinned memory, as they do for a GPU.
absl::StatusOr<Cost> Measure(const std::string& path, DecodeOn decode) {
  ASSIGN_OR_RETURN(const auto dataset, StoredDataset::Open(path));
  ASSIGN_OR_RETURN(const ReaderSetup setup,
                   ReaderSetup::Make({{dataset}}, {.recipe = shardread::Recipe::Train(), .decode = decode}));
  ASSIGN_OR_RETURN(const FillSpec spec, setup.FillSpecFor(setup.options.recipe));
  ASSIGN_OR_RETURN(const auto maker,
                   BatchMaker::Make(spec, BackendFor(spec, std::make_shared<IdleDevice>()),
                                    setup.options.batch_size, MeanSampleBytes(*setup.plan.population)));
  Meters meters;
  const std::clock_t start = std::clock();
  Pipeline pipeline({setup.plan, setup.FetchOptionsFor(spec), 1}, *maker, meters,
                    Position::Start(setup.plan, 0));
  for (uint64_t step = 0; step < Position::Start(setup.plan, 0).end_step(); ++step) {
    while (!pipeline.Wait(1)) {
    }
    RETURN_IF_ERROR(pipeline.Take().status());
  }
  const double images = meters.decoded_samples;
  return Cost{1e3 * (std::clock() - start) / CLOCKS_PER_SEC / images, meters.host_samples / images};
}

absl::Status Run(const std::string& path) {
  std::vector<double> ratios;
  for (int round = 0; round < kRounds; ++round) {
    ASSIGN_OR_RETURN(const Cost cpu, Measure(path, DecodeOn::kCpu));
    ASSIGN_OR_RETURN(const Cost cuda, Measure(path, DecodeOn::kCudaOnHost));
    ratios.push_back(cuda.milliseconds / cpu.milliseconds);
    absl::PrintF("cpu %.3f ms, cuda %.3f ms with %.1f%% of the images left to the CPU: %.1f%%\n",
                 cpu.milliseconds, cuda.milliseconds, 100 * cuda.host_share, 100 * ratios.back());
  }
  std::ranges::sort(ratios);
  absl::PrintF("median: %.1f%% (target: at most %.0f%%)\n", 100 * ratios[kRounds / 2], 100 * kTarget);
  return absl::OkStatus();
}

}  // namespace
}  // namespace shardpack

int main(int count, char** arguments) {
  const absl::Status status =
      count == 2 ? shardpack::Run(arguments[1]) : shardpack::InvalidArgument("usage: host_cost DATASET");
  if (!status.ok()) std::fprintf(stderr, "%s\n", shardpack::Message(status).c_str());
  return status.ok() ? 0 : 1;
}
