#include "tools/cli/reader_arguments.h"

#include "absl/strings/str_split.h"

#include "common/base/file_names.h"
#include "common/format/state.h"

namespace shardpack::cli {
namespace {

using shardread::DecodeOn;
using shardread::LabelRule;
using shardread::Last;
using shardread::Recipe;

constexpr char kRecipeNames[] =
    "none, train, eval, timm, deit, three-augment, swav, open-clip, open-clip-eval, dino, buckets, detr, "
    "detr-eval, large-scale-jitter, semantic, semantic-eval, or timm with a string like "
    "rand-m9-mstd0.5-inc1";

absl::StatusOr<Recipe> NamedRecipe(const std::string& name, std::optional<int> size) {
  const int side = size.value_or(224);
  if (name == "none") return Recipe::None();
  if (name == "train") return Recipe::Train(side);
  if (name == "eval") return Recipe::Eval(side);
  if (name == "timm") return Recipe::Timm(side);
  if (name.starts_with("rand")) return Recipe::Timm(side, name);
  if (name == "open-clip") return Recipe::OpenClip(side);
  if (name == "open-clip-eval") return Recipe::OpenClipEval(side);
  if (name == "dino") return Recipe::Dino(side);
  if (name == "deit") return Recipe::Deit(side);
  if (name == "three-augment") return Recipe::ThreeAugment(side);
  if (name == "buckets") return Recipe::Buckets(size.value_or(1024));
  if (name == "large-scale-jitter") return Recipe::LargeScaleJitter(size.value_or(1024));
  if (name == "semantic") return Recipe::Semantic(size.value_or(512));
  if (name == "swav" && size)
    return InvalidArgument("--recipe swav has views of 224 and 96, so it takes no --size");
  if (name == "swav") return Recipe::Swav();
  if (!IsOneOf(name, {"detr", "detr-eval", "semantic-eval"}))
    return InvalidArgument("--recipe: '%s' is not one of %s", Printable(name), kRecipeNames);
  if (size) return InvalidArgument("--recipe %s follows each image's shape, so it takes no --size", name);
  return name == "detr" ? Recipe::Detr() : name == "detr-eval" ? Recipe::DetrEval() : Recipe::SemanticEval();
}

absl::StatusOr<std::vector<shardread::Size>> ParseShapes(const std::string& list) {
  std::vector<shardread::Size> shapes;
  for (const std::string& text : std::vector<std::string>(absl::StrSplit(AsciiLower(list), ','))) {
    const std::pair<std::string, std::string> sides = absl::StrSplit(text, absl::MaxSplits('x', 1));
    const std::optional<int> height = ParseInteger<int>(Trim(sides.first)),
                             width = ParseInteger<int>(Trim(sides.second));
    if (!height || !width)
      return InvalidArgument("'%s' is not a height and a width, like 832x1216", Printable(text));
    shapes.emplace_back(*height, *width);
  }
  return shapes;
}

absl::StatusOr<std::vector<double>> ParseAmounts(const std::string& list) {
  std::vector<double> amounts;
  for (const std::string& text : std::vector<std::string>(absl::StrSplit(list, ','))) {
    ASSIGN_OR_RETURN(amounts.emplace_back(), ParseAmount(text));
  }
  return amounts;
}

// Fills in all of a source but its dataset.
absl::Status Describe(const ReaderArguments& arguments, size_t number, SourceSpec& source) {
  const size_t count = arguments.mixed.size() + 1;
  for (const auto& [flag, values] :
       {std::pair("--weights", &arguments.weights), {"--source-repeats", &arguments.source_repeats}}) {
    if (values->empty() || values->size() == count) continue;
    return InvalidArgument("%s has %s for %s; give one for each", flag, Quantity(values->size(), "number"),
                           Quantity(count, "dataset"));
  }
  if (!arguments.weights.empty()) source.weight = arguments.weights[number];
  if (!arguments.source_repeats.empty()) source.repeat = arguments.source_repeats[number];
  source.balance_classes = arguments.balance_classes;
  if (number > 0) return absl::OkStatus();

  source.class_weights = arguments.class_weights;
  source.weight_column = arguments.weight_column;
  source.repeat_column = arguments.repeat_column;
  ASSIGN_OR_RETURN(source.subset, arguments.subset.Read());
  return absl::OkStatus();
}

}  // namespace

void ReaderArguments::DeclareOrder(Command& command) {
  dataset.Declare(command);
  const std::vector<Option> arguments = {
      {"--world-size", "W", "The number of ranks", Integer(options.world_size, 1, int{kMaxPartitions})},
      {"--batch-size", "B", absl::StrFormat("Of each rank (default %d)", options.batch_size),
       Integer(options.batch_size, 1, int{kMaxBatchSize})},
      {"--seed", "N", "Of the order and the augmentation; the same on all ranks (default 0)", Seed(seed)},
      {"--order", "1|2", "Which shuffle: 2 mixes better, and 1 is that of release 1.0 (default 1)",
       Integer(order, 1, int{kNewestOrder})},
      {"--last", "exact|drop|pad", "How an epoch ends (default exact, or drop with a training recipe)",
       Choice<Last>(options.last, {{"exact", Last::kExact}, {"drop", Last::kDrop}, {"pad", Last::kPad}})},
      {"--no-shuffle", "", "Read in the order of the ids, as for evaluation", Switch(options.shuffle, false)},
      {"--shuffle-window", "N", "Samples permuted together (default: about 235 MB of them)",
       Count(options.shuffle_window)},
      {"--partitions", "P", "Keep the global batches the same for every world size that divides P",
       Count(options.partitions, 1)},
      {"--nodes", "K", "Keep each shard on one of K nodes in every epoch", Count(options.nodes, 1)},
      {"--augment-repeats", "K", "Deliver each sample that is read K times, in different batches",
       Count(options.augment_repeats, 1)},
      {"--epoch-samples", "N", "The length of an epoch, over all ranks",
       Integer(options.epoch_samples, int64_t{1}, int64_t{kMaxSamples})},
      {"--balance-classes", "", "Give each class of a dataset the same share of the epoch",
       Switch(balance_classes)},
      {"--class-weights", "W,W,...", "The share of each class of DATASET, by label",
       Parsed(class_weights, ParseAmounts)},
      {"--weight-column", "NAME", "The column that gives each sample of DATASET its chance",
       Text(weight_column)},
      {"--repeat-column", "NAME", "The column that says how often each sample of DATASET comes",
       Text(repeat_column)},
      {"--mix", "DATASET", "Mix in another dataset; may be repeated", Texts(mixed), true},
      {"--weights", "W,W,...", "Each dataset's share of the epoch", Parsed(weights, ParseAmounts)},
      {"--source-repeats", "R,R,...", "How often each dataset comes in an epoch (default 1)",
       Parsed(source_repeats, ParseAmounts)},
      {"--label-rule", "name|offset|keep", "How mixed datasets' labels join (default name)",
       Choice<LabelRule>(
           options.label_rule,
           {{"name", LabelRule::kName}, {"offset", LabelRule::kOffset}, {"keep", LabelRule::kKeep}})}};
  for (const Option& argument : arguments) command.Add(argument);
  subset.Declare(command);
  command.Add({"--recipe", "NAME", kRecipeNames, Text(recipe)});
  command.Add({"--size", "PX", "The side of the recipe's images (default 224, or the recipe's own)",
               Count(image_size, 1)});
  command.Add({"--apply-exif", "", "Turn images upright as their EXIF data says", Switch(apply_exif)});
  command.Add({"--bucket-step", "PX", "The sides of buckets are multiples of this (default 64)",
               Count(bucket_step, 1)});
  command.Add({"--bucket-sizes", "HxW,...", "The buckets, in the place of --size and --bucket-step",
               Parsed(bucket_sizes, ParseShapes)});
  command.Add({"--no-upscale", "", "Give a small image a smaller bucket", Switch(upscale, false)});
}

void ReaderArguments::DeclareReading(Command& command) {
  command.Add(
      {"--rank", "R", "With --world-size (default: from the launcher, or 0 of 1)", Count(options.rank)});
  command.Add({"--lenient", "", "Decode damaged JPEGs as Pillow does", Switch(lenient)});
  command.Add(
      {"--threads", "N", "That decode (default: this rank's share of the cores)", Count(options.threads)});
  command.Add({"--memory-limit", "SIZE",
               "For queues and decoders (default: a quarter to a half of this rank's memory)",
               Parsed(options.memory_limit, ParseSize)});
  command.Add({"--max-bad-samples", "N", "Replace up to N damaged samples instead of failing",
               Count(options.max_bad_samples)});
  dataset.DeclareCache(command);
}

void ReaderArguments::DeclareDecode(Command& command) {
  command.Add({"--decode", "cpu|cuda|cuda-on-host",
               "Where to decode (default cpu); cuda-on-host runs the GPU's code slowly on the CPU",
               Choice<DecodeOn>(options.decode, {{"cpu", DecodeOn::kCpu},
                                                 {"cuda", DecodeOn::kCuda},
                                                 {"cuda-on-host", DecodeOn::kCudaOnHost}})});
}

absl::StatusOr<shardread::Options> ReaderArguments::Options() const {
  shardread::Options all = options;
  all.seed = seed.value_or(0);
  all.order = order.value_or(1);
  std::string name = AsciiLower(recipe);
  std::ranges::replace(name, '_', '-');  // As Python spells them.
  ASSIGN_OR_RETURN(all.recipe, NamedRecipe(name, image_size));
  if (all.recipe.views.empty() && (image_size || apply_exif || lenient))
    return InvalidArgument(
        "--size, --apply-exif and --lenient need a recipe that decodes; add one, such as --recipe eval");
  if (std::optional<shardread::Bucketing>& buckets = all.recipe.buckets) {
    std::tie(buckets->step, buckets->sizes, buckets->upscale) =
        std::tuple(bucket_step.value_or(buckets->step), bucket_sizes, upscale);
  } else if (bucket_step || !bucket_sizes.empty() || !upscale) {
    return InvalidArgument("--bucket-step, --bucket-sizes and --no-upscale need --recipe buckets");
  }
  all.recipe.apply_exif |= apply_exif;
  all.recipe.lenient = lenient;
  if (all.decode == DecodeOn::kCuda) all.device = shardread::Device::kCuda;
  return all;
}

absl::StatusOr<std::vector<shardread::Source>> ReaderArguments::OpenSources() const {
  std::vector<shardread::Source> sources;
  for (size_t i = 0; i <= mixed.size(); ++i) {
    shardread::Source& source = sources.emplace_back(
        shardread::Dataset::Open(i == 0 ? dataset.location : mixed[i - 1], dataset.open));
    SourceSpec spec;
    RETURN_IF_ERROR(Describe(*this, i, spec));
    spec.CopyTo(source);
  }
  return sources;
}

absl::StatusOr<std::vector<SourceSpec>> ReaderArguments::OpenSourceSpecs() const {
  std::vector<SourceSpec> sources(mixed.size() + 1);
  for (size_t i = 0; i < sources.size(); ++i) {
    ASSIGN_OR_RETURN(sources[i].dataset, dataset.OpenStored(i == 0 ? dataset.location : mixed[i - 1]));
    RETURN_IF_ERROR(Describe(*this, i, sources[i]));
  }
  return sources;
}

}  // namespace shardpack::cli
