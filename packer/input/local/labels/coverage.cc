#include "packer/input/local/labels/coverage.h"

namespace shardpack {

absl::Status CheckSplitExists(const std::string& split, const std::string& shown, const Draft& draft) {
  if (split.empty() || draft.splits.contains(split)) return absl::OkStatus();
  return InvalidArgument("%s is given for the split '%s', which the source lacks; check the name before '='",
                         shown, split);
}

void DropUnlabelled(Split& split, Inventory& inventory,
                    const std::function<bool(const Catalog::Entry&)>& is_unlabelled) {
  split.left_unlabelled = std::erase_if(split.catalog.entries(), [&](const Catalog::Entry& sample) {
    if (!is_unlabelled(sample)) return false;
    for (const Catalog::Member& member : split.catalog.Members(sample))
      inventory.files[member.file].fate = Fate::kNoRow;
    return true;
  });
}

absl::Status ReportUnlabelled(Unlabelled choice, const UnlabelledWording& wording,
                              const InputContext& context) {
  if (choice == Unlabelled::kFail)
    return Mismatch("the source has %s; %s, or choose %s or keep", wording.samples, wording.remedy,
                    context.spell("unlabelled", "skip"));
  context.log(choice == Unlabelled::kKeep
                  ? absl::StrFormat("%s %s", wording.keeping, wording.samples)
                  : absl::StrFormat("leaving out %s; %s %s", wording.samples,
                                    context.spell("unlabelled", "keep"), wording.effect_of_keep));
  return absl::OkStatus();
}

}  // namespace shardpack
