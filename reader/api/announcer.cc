#include "reader/api/announcer.h"

#include <utility>

#include "common/base/cores.h"
#include "common/base/units.h"
#include "reader/plan/advice.h"

namespace shardpack {

void Announcer::Announce(const BatchMaker& maker, const Position& position, uint64_t steps, int cuda_device) {
  has_announced_ = true;
  const Placement& place = setup_.placement;
  if (!place.warning.empty()) setup_.log(place.warning);
  if (IsBoundToOneCore()) {
    setup_.log(absl::StrFormat(
        "rank %d is bound to one core, which its loader and its trainer must share; give srun "
        "--cpus-per-task, give mpirun --bind-to none, or unset OMP_PROC_BIND and GOMP_CPU_AFFINITY",
        place.rank));
  }
  WarnIfEnlarging(maker.spec().recipe);
  WarnIfMemoryIsShort(maker);
  if (const std::optional<std::string> advice = AdviseOnOrder(setup_.plan)) setup_.log(*advice);
  if (const std::optional<std::string> advice = AdviseOnBuckets(setup_.plan, position);
      advice && place.rank == 0)
    setup_.log(*advice);
  setup_.log(absl::StrFormat("rank %d of %d%s: device %s, %s, %s of %d an epoch (%s, last %s)", place.rank,
                             place.world_size, place.launcher.empty() ? "" : " (" + place.launcher + ")",
                             cuda_device < 0 ? "cpu" : "cuda:" + std::to_string(cuda_device),
                             Quantity(setup_.threads, "thread"), Quantity(steps, "step"),
                             setup_.options.batch_size, setup_.plan.order.shuffle ? "shuffled" : "in order",
                             LastName(setup_.plan.last)));
}

void Announcer::NoteNewRecipe(const CheckedRecipe& earlier, const CheckedRecipe& recipe) const {
  if (has_announced_ && recipe.NeededShortSide() > earlier.NeededShortSide()) WarnIfEnlarging(recipe);
}

void Announcer::WarnIfKeptOnCpu(const CheckedRecipe& recipe, const Meters& meters) {
  constexpr int kFallbacksWorthAWarning = 20;
  if (setup_.options.decode == shardread::DecodeOn::kCpu) return;
  if (const std::optional<std::string> part = setup_.KeptOnCpuBy(recipe)) {
    if (std::exchange(kept_on_cpu_by_, *part) != *part)
      setup_.log("the GPU cannot do " + *part + ", so this recipe's images are decoded on the CPU");
  } else if (kept_on_cpu_by_.empty() &&
             meters.host_samples > meters.decoded_samples / 2 + kFallbacksWorthAWarning) {
    kept_on_cpu_by_ = "the images";
    setup_.log(
        "the CPU has to decode most images, since the GPU takes only JPEGs that have seek points, the "
        "usual samplings and few restart markers; 'shardpack ls' says which lack seek points, and "
        "decode=cpu may be as fast");
  }
}

void Announcer::WarnIfEnlarging(const CheckedRecipe& recipe) const {
  const uint64_t needed = recipe.NeededShortSide();
  for (const SourceSpec& source : setup_.sources) {
    const uint64_t kept = source.dataset->manifest().short_side;
    if (kept == 0 || kept >= needed) continue;
    setup_.log(
        absl::StrFormat("the recipe needs a short side of %d, but %s was shrunk to %d when packed, so "
                        "images are enlarged; pack again with a larger --short-side",
                        needed, source.dataset->storage().Describe(""), kept));
  }
}

void Announcer::WarnIfMemoryIsShort(const BatchMaker& maker) const {
  const MemoryShares& shares = maker.memory();
  const std::string limit = FormatSize(maker.spec().memory_limit);
  if (shares.total() > maker.spec().memory_limit) {
    setup_.log(
        absl::StrFormat("the reader needs at least %s, of which %s are batches, so the memory limit of %s "
                        "cannot be kept; raise it",
                        FormatSize(shares.total()), FormatSize(shares.batches), limit));
  } else if (const uint64_t window = maker.spec().window_bytes; window > shares.most_window_bytes()) {
    setup_.log(
        absl::StrFormat("the shuffle window of %s is read in parts to keep the memory limit of %s, which "
                        "is slower; raise the limit, or use a smaller window",
                        FormatSize(window), limit));
  }
}

}  // namespace shardpack
