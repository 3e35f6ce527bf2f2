#include "packer/input/local/review/review.h"

#include "common/base/text.h"
#include "common/format/fields.h"
#include "packer/input/local/review/doubtful_classes.h"
#include "packer/input/local/review/mirrored_samples.h"

namespace shardpack {
namespace {

absl::Status CheckPairing(const Outcome& outcome) {
  const InputOptions& options = outcome.options;
  const InputContext& context = outcome.context;
  const bool has_masks = outcome.HasField(Field::Role::kMask),
             has_sidecars = outcome.HasField(Field::Role::kOther);
  if (!options.image_tree.empty() && !has_masks && !has_sidecars) {
    return InvalidArgument(
        "%s paired nothing: no folder holds both '%s' and '%s', with files that are named alike.%s",
        context.spell("trees"), Printable(options.image_tree), Printable(options.mask_tree),
        context.invocation.Offer("To go by what the source holds", {}, {"trees"}));
  }
  if (options.pairs == true && !has_masks) {
    context.log(absl::StrFormat(
        "warning: %s paired nothing, since no image has a mask such as x.png or x_mask.png beside it; "
        "describe other names with %s and %s",
        context.spell("pairs", "yes"), context.spell("files"), context.spell("field")));
  }
  if (options.sidecars == true && !has_sidecars)
    context.log("warning: " + context.spell("sidecars", "yes") +
                " paired nothing, since no image has a file such as x.txt beside it");
  return absl::OkStatus();
}

void WarnOfIgnoredFiles(const Inventory& inventory, const InputContext& context) {
  const auto is_used = [](const File& file) {
    return file.fate == Fate::kUsed || file.fate == Fate::kReplaced;
  };
  const uint64_t used = std::ranges::count_if(inventory.files, is_used);
  if (used * 2 >= inventory.files.size()) return;
  context.log(absl::StrFormat(
      "warning: only %s of the source's %s are packed; the summary names the others, and %s and %s can "
      "describe them",
      FormatCount(used), Quantity(inventory.files.size(), "file"), context.spell("files"),
      context.spell("field")));
}

void ReportMissingMasks(const Split& split, const Outcome& outcome) {
  Examples without;
  bool has_masks = false;
  for (const Catalog::Entry& sample : split.catalog.entries()) {
    const File* waiting = nullptr;
    for (const auto& [file, number] : split.catalog.Members(sample)) {
      const Field& field = outcome.draft.fields[number];
      has_masks |= field.role == Field::Role::kMask;
      if (field.role == Field::Role::kMask) waiting = nullptr;
      if (field.role != Field::Role::kImage || !WithoutFrame(field.name).empty()) continue;
      if (waiting != nullptr) without.Add(waiting->path());
      waiting = &outcome.inventory.files[file];
    }
    if (waiting != nullptr) without.Add(waiting->path());
  }
  if (has_masks && without.count() > 0)
    outcome.context.log(absl::StrFormat("%s: packing %s without a mask: %s", split.shown,
                                        Quantity(without.count(), "image"), without.List()));
  if (!has_masks && outcome.HasField(Field::Role::kMask))
    outcome.context.log(split.shown + " has no masks, unlike another split");
}

}  // namespace

bool Outcome::HasField(Field::Role role) const {
  for (size_t field = 0; field < draft.fields.size(); ++field) {
    if (draft.fields[field].role == role) return true;
  }
  return false;
}

std::set<std::string_view> Outcome::ClassFolders() const {
  std::set<std::string_view> folders;
  for (const auto& [name, split] : draft.splits) {
    for (const auto& [folder, shown] : split.class_folders) folders.insert(folder);
  }
  return folders;
}

absl::Status ReviewSamples(const Outcome& outcome) {
  if (!outcome.IsFromRows()) {
    RETURN_IF_ERROR(CheckPairing(outcome));
    RETURN_IF_ERROR(CheckMirroredSamples(outcome));
    WarnOfIgnoredFiles(outcome.inventory, outcome.context);
  }
  for (const auto& [name, split] : outcome.draft.splits) ReportMissingMasks(split, outcome);
  WarnOfDoubtfulClasses(outcome);
  return absl::OkStatus();
}

}  // namespace shardpack
