#include "reader/setup/setup.h"

#include <algorithm>

#include "common/base/cores.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "reader/setup/image_sizes.h"

namespace shardpack {
namespace {

using shardread::DecodeOn;
using shardread::Last;
using shardread::Options;

absl::Status CheckRange(const char* name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return InvalidArgument("%s is %d, but must be from %d to %d", name, value, least, most);
}

absl::Status CheckOptions(const Options& options) {
  RETURN_IF_ERROR(CheckRange("the batch size", options.batch_size, 1, kMaxBatchSize));
  RETURN_IF_ERROR(CheckRange("the order", options.order, 1, kNewestOrder));
  RETURN_IF_ERROR(CheckRange("the shuffle window", options.shuffle_window, 0, INT32_MAX));
  RETURN_IF_ERROR(CheckRange("the number of samples in an epoch", options.epoch_samples, 0, kMaxSamples));
  RETURN_IF_ERROR(CheckRange("the number of augmentation repeats", options.augment_repeats, 1, 1024));
  RETURN_IF_ERROR(CheckRange("the number of partitions", options.partitions, 0, kMaxPartitions));
  RETURN_IF_ERROR(CheckRange("the number of threads", options.threads, 0, 4096));
  RETURN_IF_ERROR(CheckRange("the number of planned epochs", options.planned_epochs, 0, INT64_MAX));
  RETURN_IF_ERROR(CheckRange("the budget of bad samples", options.max_bad_samples, 0, INT64_MAX));
  const bool on_gpu = options.device == shardread::Device::kCuda;
  if (options.decode == DecodeOn::kCuda && !on_gpu)
    return InvalidArgument("decode 'cuda' leaves batches on the GPU; set the device to cuda too");
  if (options.decode == DecodeOn::kCudaOnHost && on_gpu)
    return InvalidArgument("decode 'cuda-on-host' uses no GPU; set the device to cpu, or decode to cuda");
  if (options.plan_only && !options.outputs.empty())
    return InvalidArgument("outputs need samples, but plan_only, or an empty `fields` in Python, reads none");
  if (options.group &&
      (!options.group->all_gather || options.group->rank < 0 || options.group->rank >= options.group->size)) {
    return InvalidArgument("the group needs an all_gather function, and a rank from 0 to its size - 1");
  }
  return absl::OkStatus();
}

absl::StatusOr<Placement> Place(const Options& options) {
  absl::StatusOr<Placement> detected = DetectPlacement(GetEnv);
  if (options.rank.has_value() != options.world_size.has_value()) {
    return InvalidArgument("the rank and the world size go together; give both or neither");
  }
  if (!options.rank && !options.group) return detected;
  Placement placement = detected.value_or(Placement());
  placement.rank = options.rank ? *options.rank : options.group->rank;
  placement.world_size = options.world_size ? *options.world_size : options.group->size;
  placement.launcher = placement.warning = "";
  return placement;
}

absl::StatusOr<Stretch> DivideBatch(const Options& options, int world_size) {
  const int partitions = options.partitions != 0 ? options.partitions : world_size;
  if (partitions % world_size != 0) {
    return InvalidArgument("%d ranks cannot share %d partitions; use a world size that divides them",
                           world_size, partitions);
  }
  const int own = partitions / world_size;
  if (options.batch_size % own != 0) {
    return InvalidArgument("each rank reads %d partitions, so the batch size %d must be a multiple of %d",
                           own, options.batch_size, own);
  }
  RETURN_IF_ERROR(CheckRange("the number of nodes", options.nodes, 1, partitions));
  if (partitions % options.nodes != 0) {
    return InvalidArgument("%d nodes cannot share %d ranks or partitions evenly; run as many on each node",
                           options.nodes, partitions);
  }
  return Stretch{static_cast<uint32_t>(partitions), static_cast<uint32_t>(options.batch_size / own)};
}

absl::Status AddBuckets(ReaderSetup& setup) {
  if (setup.plan.own_partitions > 1)
    return InvalidArgument(
        "with buckets, a rank is one partition, since its batch has one shape; leave out `partitions`");
  if (setup.options.augment_repeats > 1)
    return InvalidArgument(
        "buckets would bring a sample's repeats into one batch; leave out `augment_repeats`");
  ASSIGN_OR_RETURN(const CheckedRecipe recipe,
                   CheckedRecipe::Make(setup.options.recipe, setup.labels.classes.size()));
  ASSIGN_OR_RETURN(BucketTable table, SortIntoBuckets(setup.sources, *setup.plan.population, recipe));
  setup.plan.buckets = std::make_shared<const BucketTable>(std::move(table));
  setup.bucket_fingerprint = recipe.BucketFingerprint();
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<ReaderSetup> ReaderSetup::Make(std::vector<SourceSpec> sources, const Options& options) {
  if (sources.empty()) return InvalidArgument("a reader needs at least one source");
  RETURN_IF_ERROR(CheckOptions(options));
  ReaderSetup setup{
      .options = options, .sources = std::move(sources), .log = options.log ? options.log : LogToStderr};
  for (const SourceSpec& source : setup.sources) {
    const Manifest& manifest = source.dataset->manifest();
    const size_t shards = manifest.shards.size();
    setup.plan.datasets.push_back({manifest.PackedFingerprint(shards), shards, manifest.classes.size()});
  }

  ASSIGN_OR_RETURN(setup.placement, Place(options));
  RETURN_IF_ERROR(CheckRange("the world size", setup.placement.world_size, 1, kMaxPartitions));
  RETURN_IF_ERROR(CheckRange("the rank", setup.placement.rank, 0, setup.placement.world_size - 1));
  ASSIGN_OR_RETURN(setup.plan.stretch, DivideBatch(options, setup.placement.world_size));
  setup.plan.own_partitions = setup.plan.stretch.partitions / setup.placement.world_size;
  setup.plan.first_partition = setup.placement.rank * setup.plan.own_partitions;
  setup.threads = options.threads != 0
                      ? options.threads
                      : CoreShare(ReadCoreLimits(), std::max(1, setup.placement.local_size.value_or(1)));

  ASSIGN_OR_RETURN(setup.decoder_path, ChooseDecoderPath());

  ASSIGN_OR_RETURN(Population population,
                   BuildPopulation(setup.sources, options.epoch_samples, options.order, setup.log));
  for (size_t i = 0; i < population.size(); ++i) {
    const Manifest& manifest = setup.sources[i].dataset->manifest();
    setup.plan.sources.push_back(
        {HashClassNames(manifest, manifest.classes.size()), HashMembers(population[i])});
  }
  setup.plan.population = std::make_shared<const Population>(std::move(population));
  setup.labels = MergeLabels(setup.sources, options.label_rule);
  ASSIGN_OR_RETURN(setup.outputs,
                   OutputPlan::Make(options.outputs, setup.sources, *setup.plan.population, setup.log));
  if (options.recipe.buckets) RETURN_IF_ERROR(AddBuckets(setup));
  RETURN_IF_ERROR(setup.FillSpecFor(options.recipe).status());
  setup.plan.order = {.seed = options.seed,
                      .shuffle = options.shuffle.value_or(!options.recipe.evaluation),
                      .window = static_cast<uint64_t>(options.shuffle_window),
                      .repeats = static_cast<uint32_t>(options.augment_repeats),
                      .nodes = static_cast<uint32_t>(options.nodes),
                      .version = static_cast<uint32_t>(options.order)};
  setup.plan.last = options.last.value_or(
      !options.recipe.views.empty() && !options.recipe.evaluation ? Last::kDrop : Last::kExact);
  setup.plan.sampling_hash = setup.SamplingHash(setup.plan.datasets);

  if (Position::Start(setup.plan, 0).finished()) {
    return InvalidArgument(
        "an epoch of %s has no full batch of %d%s for each of %s, and 'last' is drop; use a smaller batch, "
        "or exact or pad",
        Quantity(EpochSamples(*setup.plan.population), "sample"), options.batch_size,
        options.recipe.buckets ? " from one bucket" : "", Quantity(setup.placement.world_size, "rank"));
  }
  return setup;
}

uint64_t ReaderSetup::SamplingHash(const std::vector<DatasetIdentity>& earlier) const {
  // Saved states hold this hash. To keep them valid, hash a new setting only when it is not at its default.
  const int64_t settings[] = {options.shuffle_window, options.epoch_samples, options.augment_repeats,
                              static_cast<int64_t>(options.label_rule)};
  uint64_t hash =
      Hash({reinterpret_cast<const char*>(settings), sizeof(settings)}, HashSampling(sources, earlier));
  if (plan.buckets) hash = Hash(HashToHex(bucket_fingerprint), hash);
  // A class that is appended to one source can move the labels of those after it.
  for (size_t source = 1; source < sources.size(); ++source) {
    const std::vector<int64_t>& map = labels.by_source[source];
    const size_t classes = std::min<uint64_t>(map.size(), earlier[source].classes);
    hash = Hash({reinterpret_cast<const char*>(map.data()), classes * sizeof(int64_t)}, hash);
  }
  return hash;
}

}  // namespace shardpack
