#include "packer/input/local/review/mirrored_samples.h"

#include "common/base/text.h"
#include "packer/input/local/layout/mirror.h"

namespace shardpack {
namespace {

// Masks, depth maps and the like come in a few kinds, and comparing all pairs of many would take long.
constexpr size_t kMostSides = 8;

// What may tell the images from what belongs to them.
enum class Trait { kSource, kClass, kLastWord, kFormat };

std::optional<std::string> SideOf(Trait trait, const Catalog::Entry& sample, const File& file,
                                  const Outcome& outcome) {
  const Root& root = outcome.inventory.roots[file.root];
  const std::string_view stem = StemOf(file.name()),
                         word = stem.substr(std::min(stem.find_last_of("_-."), stem.size()));
  switch (trait) {
    case Trait::kSource:
      return root.is_webdataset ? std::nullopt : std::optional(root.name);
    case Trait::kClass:
      return sample.label == kNoLabel ? std::nullopt : std::optional(outcome.classes[sample.label]);
    case Trait::kLastWord:
      return SuggestsMasks(word) ? "mask" : SuggestsPairs(word) ? WordsOf(word).back() : "";
    case Trait::kFormat:
      return ExtensionOf(file.name()).starts_with("jp") ? "" : "_";
  }
  return std::nullopt;
}

// The likeliest photos come first. Empty if there are too many sides.
std::vector<Side> DivideBy(Trait trait, const Outcome& outcome) {
  std::map<std::string, std::vector<std::string_view>> paths;
  for (const auto& [name, split] : outcome.draft.splits) {
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      const File& file = outcome.inventory.files[split.catalog.Members(sample)[0].file];
      if (!file.is_image || sample.path() != file.path()) continue;
      const std::optional<std::string> side = SideOf(trait, sample, file, outcome);
      if (!side || (trait == Trait::kClass && !split.class_folders.contains(*side))) continue;
      paths[*side].push_back(sample.path());
      if (paths.size() > kMostSides) return {};
    }
  }
  if (paths.size() < 2) return {};
  std::vector<Side> sides;
  for (auto& [name, each] : paths) {
    std::ranges::sort(each);
    sides.push_back({name, std::move(each)});
  }
  std::ranges::stable_sort(sides, {}, [](const Side& side) {
    const bool are_masks = SuggestsMasks(side.name);
    return std::tuple(are_masks, are_masks || !SuggestsPhotos(side.name),
                      !ExtensionOf(side.paths[0]).starts_with("jp"));
  });
  return sides;
}

std::optional<Mirror> FindLikeliestMirror(Trait trait, const Outcome& outcome) {
  const std::vector<Side> sides = DivideBy(trait, outcome);
  const bool shares_folders = trait == Trait::kLastWord || trait == Trait::kFormat;
  const std::set<std::string_view> classes =
      shares_folders ? outcome.ClassFolders() : std::set<std::string_view>();
  std::optional<Mirror> best;
  for (auto images = sides.begin(); images != sides.end() && !best; ++images) {
    for (auto others = images + 1; others != sides.end(); ++others) {
      // The splits of a dataset often number their images alike.
      if (SplitHint(images->name) != SplitHint(others->name) && !SuggestsMasks(others->name)) continue;
      std::optional<Mirror> mirror = FindMirror(*images, *others, sides, classes);
      // So do folders of mixed formats.
      if (mirror && mirror->is_suspect && (trait != Trait::kFormat || mirror->has_suffix))
        best = best ? JoinMirrors(*std::move(best), *mirror) : *std::move(mirror);
    }
  }
  return best;
}

absl::Status Report(Mirror mirror, const Outcome& outcome) {
  const InputContext& context = outcome.context;
  const auto is_sidecar = [&](const File& file) {
    return !file.is_image && StemOf(file.path()) == StemOf(mirror.image);
  };
  if (outcome.options.sidecars != false && std::ranges::any_of(outcome.inventory.files, is_sidecar))
    mirror.patterns.emplace_back("field", "*=" + mirror.patterns[0].second);
  if (mirror.holds_masks && outcome.IsGuessed()) {
    return InvalidArgument("%s look like an image and its mask, but both would become samples.%s%s",
                           mirror.example, context.invocation.Offer(mirror.Purpose("them"), mirror.patterns),
                           context.invocation.Offer("If they are samples of their own", {{"pairs", "no"}}));
  }
  context.log(absl::StrFormat(
      "warning: files such as %s mirror each other by name, and become samples of their own; if that is "
      "right, %s says so.%s",
      mirror.example, context.spell("pairs", "no"),
      context.invocation.OfferInstead(mirror.Purpose("them"), mirror.patterns)));
  return absl::OkStatus();
}

// For masks whose names cannot be matched with those of the images.
void WarnOfMaskClass(const Outcome& outcome) {
  const std::set<std::string_view> folders = outcome.ClassFolders();
  const auto masks = std::ranges::find_if(folders, SuggestsMasks);
  const auto photos =
      std::ranges::find_if(folders, [](auto name) { return SuggestsPhotos(name) && !SuggestsMasks(name); });
  if (folders.size() > kMostSides || masks == folders.end() || photos == folders.end()) return;
  const OptionSpelling spell = outcome.context.spell;
  outcome.context.log(absl::StrFormat(
      "warning: '%s' and '%s' become classes, though they are named like images and their masks; %s and %s "
      "can "
      "pair them, and %s says that they are classes",
      Printable(*photos), Printable(*masks), spell("files"), spell("field"), spell("pairs", "no")));
}

}  // namespace

absl::Status CheckMirroredSamples(const Outcome& outcome) {
  if (outcome.options.pairs == false || outcome.options.layout == Layout::kClasses) return absl::OkStatus();
  const bool has_class_list = !outcome.options.labels.classes.empty();
  for (const Trait trait : {Trait::kSource, Trait::kClass, Trait::kLastWord, Trait::kFormat}) {
    if (trait == Trait::kClass && has_class_list) continue;
    if (std::optional<Mirror> mirror = FindLikeliestMirror(trait, outcome))
      return Report(*std::move(mirror), outcome);
  }
  if (outcome.IsGuessed() && !has_class_list) WarnOfMaskClass(outcome);
  return absl::OkStatus();
}

}  // namespace shardpack
