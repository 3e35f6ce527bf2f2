#include "reader/setup/setup.h"

#include <algorithm>
#include <cmath>

#include "absl/strings/str_join.h"
#include "common/base/cores.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/fields.h"
#include "reader/plan/schedule.h"

namespace shardpack {
namespace {

using shardread::Last;
using shardread::Options;
using shardread::Recipe;

constexpr int kMaxImageSide = 16384;

absl::Status CheckRange(const char* name, int64_t value, int64_t least, int64_t most) {
  if (value >= least && value <= most) return absl::OkStatus();
  return InvalidArgument("%s is %d, but must be from %d to %d", name, value, least, most);
}

absl::Status CheckRecipe(const Recipe& recipe) {
  if (recipe.kind == Recipe::Kind::kNone) return absl::OkStatus();
  RETURN_IF_ERROR(CheckRange("the recipe's size", recipe.size, 1, kMaxImageSide));
  if (recipe.resize != 0)
    RETURN_IF_ERROR(CheckRange("the recipe's resize", recipe.resize, recipe.size, 2 * kMaxImageSide));
  for (const auto& [name, range] : {std::pair("scale", recipe.scale), std::pair("ratio", recipe.ratio)}) {
    if (!(range[0] > 0 && range[0] <= range[1] && std::isfinite(range[1]))) {
      return InvalidArgument("the recipe's %s is %g to %g, but must be a rising range above 0", name,
                             range[0], range[1]);
    }
  }
  if (!(recipe.flip >= 0 && recipe.flip <= 1))
    return InvalidArgument("the recipe's flip must be from 0 to 1");
  for (int channel = 0; channel < 3; ++channel) {
    if (!std::isfinite(recipe.mean[channel] * 255) || !std::isnormal(recipe.std[channel] * 255)) {
      return InvalidArgument("the recipe's mean and std must be finite, and std cannot be 0");
    }
  }
  return absl::OkStatus();
}

absl::Status CheckOptions(const Options& options) {
  RETURN_IF_ERROR(CheckRange("the batch size", options.batch_size, 1, kMaxBatchSize));
  RETURN_IF_ERROR(CheckRange("the shuffle window", options.shuffle_window, 0, INT32_MAX));
  RETURN_IF_ERROR(CheckRange("the number of samples in an epoch", options.epoch_samples, 0, kMaxSamples));
  RETURN_IF_ERROR(CheckRange("the number of repeats", options.repeats, 1, 1024));
  RETURN_IF_ERROR(CheckRange("the number of partitions", options.partitions, 0, kMaxPartitions));
  RETURN_IF_ERROR(CheckRange("the number of threads", options.threads, 0, 4096));
  RETURN_IF_ERROR(CheckRange("the number of epochs", options.epochs, 0, INT64_MAX));
  RETURN_IF_ERROR(CheckRange("the budget of bad samples", options.max_bad_samples, 0, INT64_MAX));
  if (options.group &&
      (!options.group->all_gather || options.group->rank < 0 || options.group->rank >= options.group->size)) {
    return InvalidArgument("the group needs an all_gather function, and a rank from 0 to its size - 1");
  }
  if (options.device == shardread::Device::kCuda && options.recipe.kind == Recipe::Kind::kNone) {
    return InvalidArgument("raw samples stay on the host; choose a recipe that decodes, or Device::kCpu");
  }
  return CheckRecipe(options.recipe);
}

absl::Status CheckFields(const StoredDataset& dataset, const Options& options) {
  const std::vector<std::string>& fields = dataset.manifest().fields;
  const auto fail = [&](const std::string& lack, const char* remedy) {
    return InvalidArgument("%s has no %s, only %s; %s", dataset.storage().Describe(""), lack,
                           Printable(absl::StrJoin(fields, ", ").substr(0, 200)), remedy);
  };
  for (const std::string& field : options.fields) {
    if (std::find(fields.begin(), fields.end(), field) == fields.end()) {
      return fail("field '" + Printable(field) + "'", "choose among those");
    }
  }
  const bool has_image =
      std::any_of(fields.begin(), fields.end(), [](const auto& f) { return ImageFieldRank(f).has_value(); });
  if (options.recipe.kind != Recipe::Kind::kNone && options.fields.empty() && !has_image) {
    return fail("image field", "name the image's field, or read raw samples");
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

}  // namespace

absl::StatusOr<ReaderSetup> ReaderSetup::Make(std::vector<SourceSpec> sources, const Options& options) {
  if (sources.empty()) return InvalidArgument("a reader needs at least one source");
  RETURN_IF_ERROR(CheckOptions(options));
  ReaderSetup setup{
      .options = options, .sources = std::move(sources), .log = options.log ? options.log : LogToStderr};
  for (const SourceSpec& source : setup.sources) {
    RETURN_IF_ERROR(CheckFields(*source.dataset, options));
    setup.identities.push_back(
        {source.dataset->manifest().Fingerprint(), source.dataset->manifest().shards.size()});
  }

  ASSIGN_OR_RETURN(setup.placement, Place(options));
  RETURN_IF_ERROR(CheckRange("the world size", setup.placement.world_size, 1, kMaxPartitions));
  RETURN_IF_ERROR(CheckRange("the rank", setup.placement.rank, 0, setup.placement.world_size - 1));
  ASSIGN_OR_RETURN(setup.stretch, DivideBatch(options, setup.placement.world_size));
  setup.threads = options.threads != 0
                      ? options.threads
                      : CoreShare(ReadCoreLimits(), std::max(1, setup.placement.local_size.value_or(1)));

  // Seek points are those of the main image, which a choice of fields may pass over.
  if (setup.decodes() && options.fields.empty()) {
    ASSIGN_OR_RETURN(setup.seek_points, ChooseDecoderPath());
  }

  ASSIGN_OR_RETURN(Population population, BuildPopulation(setup.sources, options.epoch_samples));
  setup.population = std::make_shared<const Population>(std::move(population));
  setup.labels = MergeLabels(setup.sources, options.labels);
  setup.order = {.seed = options.seed,
                 .shuffle = options.shuffle.value_or(options.recipe.kind != Recipe::Kind::kEval),
                 .window = static_cast<uint64_t>(options.shuffle_window),
                 .repeats = static_cast<uint32_t>(options.repeats),
                 .nodes = static_cast<uint32_t>(options.nodes)};
  setup.last =
      options.last.value_or(options.recipe.kind == Recipe::Kind::kTrain ? Last::kDrop : Last::kExact);
  const int64_t settings[] = {options.shuffle_window, options.epoch_samples, options.repeats,
                              static_cast<int64_t>(options.labels)};
  setup.sampling_hash =
      Hash({reinterpret_cast<const char*>(settings), sizeof(settings)}, HashSampling(setup.sources));

  // A class that is appended to one source can move the labels of those after it.
  for (size_t source = 1; source < setup.sources.size(); ++source) {
    const std::vector<int64_t>& labels = setup.labels.by_source[source];
    setup.sampling_hash = Hash(
        {reinterpret_cast<const char*>(labels.data()), labels.size() * sizeof(int64_t)}, setup.sampling_hash);
  }

  if (setup.steps() == 0) {
    return InvalidArgument(
        "an epoch of %s has no full batch of %d for each of %s, and 'last' is drop; use a smaller batch, or "
        "exact or pad",
        Quantity(EpochSamples(*setup.population), "sample"), options.batch_size,
        Quantity(setup.placement.world_size, "rank"));
  }
  return setup;
}

uint64_t ReaderSetup::steps() const {
  return CountSteps(EpochSamples(*population), stretch.partitions, stretch.batch_size, last);
}

}  // namespace shardpack
