// The part of ReaderSetup that depends on the recipe, and so runs again when a reader is given a new one.
#include <algorithm>

#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/format/fields.h"
#include "reader/gpu/view_geometry.h"
#include "reader/recipe/clip.h"
#include "reader/setup/image_sizes.h"
#include "reader/setup/setup.h"

namespace shardpack {
namespace {

using shardread::DecodeOn;
using shardread::Options;
using shardread::Recipe;

absl::Status CheckFields(const StoredDataset& dataset, const Options& options, const Recipe& recipe) {
  const std::vector<std::string>& fields = dataset.manifest().fields;
  const auto fail = [&](const std::string& lack, const char* remedy) {
    return InvalidArgument("%s has no %s, only %s; %s", dataset.storage().Describe(""), lack,
                           Printable(absl::StrJoin(fields, ", ").substr(0, 200)), remedy);
  };
  for (const std::string& field : options.fields) {
    const auto fits = [&](const std::string& own) {
      return own == field || (!recipe.views.empty() && WithoutFrame(own) == field);
    };
    if (std::none_of(fields.begin(), fields.end(), fits)) {
      return fail("field '" + Printable(field) + "'", "choose among those");
    }
  }
  if (recipe.views.empty()) return absl::OkStatus();
  if (options.plan_only)
    return InvalidArgument(
        "a recipe needs an image, but plan_only, or an empty `fields` in Python, reads none");
  if (recipe.masks && options.fields.size() == 1)
    return InvalidArgument(
        "a recipe with masks needs two fields, the image's and then the mask's; name both");
  const auto is_image = [](const std::string& field) { return ImageFieldRank(field).has_value(); };
  if (options.fields.empty() && std::none_of(fields.begin(), fields.end(), is_image))
    return fail("image field", "name the image's field, or read raw samples");
  if (recipe.masks && std::count_if(fields.begin(), fields.end(), is_image) < 2 && options.fields.empty())
    return fail("masks", "pack it with its masks, or use a recipe without them");
  return absl::OkStatus();
}

FieldChoice ChooseFields(const Options& options, const Recipe& recipe, const OutputPlan& outputs) {
  FieldChoice choice{.masks = recipe.masks,
                     .extras = outputs.fields,
                     .others = outputs.OtherPictures(),
                     .columns = outputs.columns};
  if (!outputs.needs_main_image()) {
    choice.names.emplace();
    return choice;
  }
  if (!options.fields.empty()) choice.names = options.fields;
  if (options.plan_only) choice.names.emplace();
  if (!recipe.views.empty()) choice.use = FieldChoice::Use::kMainImage;
  if (recipe.masks || recipe.clip) choice.use = FieldChoice::Use::kPictures;
  if (recipe.clip) {
    choice.frames = [clip = *recipe.clip](uint64_t seed, int count) { return DrawFrames(clip, seed, count); };
  }
  return choice;
}

}  // namespace

absl::StatusOr<FillSpec> ReaderSetup::FillSpecFor(const Recipe& recipe) const {
  ASSIGN_OR_RETURN(const Recipe wanted, outputs.Fit(recipe));
  if (options.decode != DecodeOn::kCpu && wanted.views.empty())
    return InvalidArgument(
        "raw samples are not decoded; choose a recipe that decodes, or leave decode at cpu");
  if (options.device == shardread::Device::kCuda && wanted.views.empty() && options.outputs.empty())
    return InvalidArgument("raw samples stay on the host; choose a recipe that decodes, or Device::kCpu");
  if (!outputs.needs_main_image() && !options.fields.empty())
    return InvalidArgument(
        "`fields` names the main image and its mask, and no output holds those; leave it out");
  for (const SourceSpec& source : sources) {
    if (outputs.needs_main_image()) RETURN_IF_ERROR(CheckFields(*source.dataset, options, wanted));
  }
  // Labels that are kept as they are may lie beyond the first source's classes.
  size_t classes = labels.classes.size();
  for (const SourceSpec& source : sources)
    classes = std::max(classes, source.dataset->manifest().classes.size());
  FillSpec fill{.labels = labels.by_source,
                .fields = ChooseFields(options, wanted, outputs),
                .outputs = outputs.outputs,
                .dtype = options.dtype,
                .layout = options.layout,
                .on_device = options.device == shardread::Device::kCuda,
                .decodes_on_device = options.decode != DecodeOn::kCpu && !KeptOnCpuBy(wanted),
                .replaces_bad_samples = options.max_bad_samples > 0};
  for (const SourceSpec& source : sources) fill.datasets.push_back(source.dataset);
  ASSIGN_OR_RETURN(fill.recipe, CheckedRecipe::Make(wanted, classes));
  if (fill.recipe.BucketFingerprint() != bucket_fingerprint)
    return InvalidArgument(
        "buckets decide the order, so they cannot be added, changed or taken away; make a new reader or "
        "Loader");
  SizeBounds bounds;
  if (wanted.pad_to_multiple) {
    if (!images) {
      ASSIGN_OR_RETURN(ImageTable table, ReadImageTable(sources));
      images = std::make_shared<const ImageTable>(std::move(table));
    }
    bounds = BoundsOf(*images, *plan.population, fill.recipe);
  }
  ASSIGN_OR_RETURN(fill.shapes, ViewShapes::Make(fill.recipe, plan.buckets.get(), images, bounds));
  return fill;
}

std::optional<std::string> ReaderSetup::KeptOnCpuBy(const Recipe& recipe) const {
  return outputs.has_one_picture() ? BeyondTheGpu(recipe) : "outputs of other than one image";
}

FetchOptions ReaderSetup::FetchOptionsFor(const FillSpec& fill, bool is_decoded_later) const {
  const bool may_seek = (fill.recipe.decodes() || is_decoded_later) && decoder_path != DecoderPath::kLibjpeg;
  // A GPU can decode only from seek points, and decoding elsewhere cannot be timed.
  const SeekPointUse use = decoder_path == DecoderPath::kAuto && !fill.decodes_on_device && !is_decoded_later
                               ? SeekPointUse::kWhereItPays
                               : SeekPointUse::kAlways;
  return {.datasets = fill.datasets,
          .fields = fill.fields,
          .salvage = fill.replaces_bad_samples,
          .seek_points = may_seek ? use : SeekPointUse::kNever,
          .threads = threads};
}

}  // namespace shardpack
