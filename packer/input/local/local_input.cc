#include "packer/input/input.h"

#include "packer/input/local/files/archive_scan.h"
#include "packer/input/local/files/roots.h"
#include "packer/input/local/labels/labelling.h"
#include "packer/input/local/layout/layout.h"
#include "packer/input/local/listed_split.h"

namespace shardpack {
namespace {

// The members of archives that belong to samples of this part.
std::vector<WantedFile> FindWanted(const Contents& contents) {
  std::vector<WantedFile> wanted;
  for (const auto& [name, split] : contents.draft.splits) {
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      if (!contents.spill->Covers(sample.order)) continue;
      for (const Catalog::Member& member : split.catalog.Members(sample)) {
        const File& file = contents.inventory.files[member.file];
        if (contents.inventory.roots[file.root].is_archive && file.bytes <= kMaxFileBytes)
          wanted.push_back({sample.order, member.file, SplitOrder(name)});
      }
    }
  }
  return wanted;
}

absl::Status FindContents(const InputOptions& options, const InputContext& context, Contents& contents) {
  ASSIGN_OR_RETURN(std::vector<Root> roots, NameRoots(options.roots));
  ASSIGN_OR_RETURN(Labelling labelling, Labelling::Read(options.labels, context));
  ASSIGN_OR_RETURN(contents.inventory, ListRoots(std::move(roots), context.log, context.stop));
  RETURN_IF_ERROR(labelling.ReadDevkitOf(contents.inventory));
  ASSIGN_OR_RETURN(contents.spill, ScanArchives(contents.inventory, options.layout, context));
  ASSIGN_OR_RETURN(contents.draft, LayOut(options, contents.inventory, context.log));
  ASSIGN_OR_RETURN(contents.classes, std::move(labelling).Finish(contents.inventory, contents.draft));
  ShuffleContents(contents, options.check, context.seed);
  if (!contents.spill) return absl::OkStatus();
  return SettleSpill(FindWanted(contents), contents.inventory, options.layout, contents.spill, context.stop);
}

// For a source without splits: whether all that the user named is named for val or test.
bool IsNamedForEvaluation(const std::vector<Root>& roots) {
  return std::all_of(roots.begin(), roots.end(), [](const Root& root) {
    return root.is_found || IsOneOf(SplitHint(root.name), {"val", "test"});
  });
}

}  // namespace

absl::Status CheckRoots(const InputOptions& options) {
  if (options.shrink.short_side == 0 && (options.shrink.quality || options.shrink.evaluation_too))
    return InvalidArgument("--quality and --shrink-eval apply only to shrunk images; add --short-side PX");
  return NameRoots(options.roots).status();
}

absl::StatusOr<Input> OpenInput(const InputOptions& options, const InputContext& context) {
  const auto contents = std::make_shared<Contents>();
  RETURN_IF_ERROR(FindContents(options, context, *contents));
  Input input{.classes = contents->classes, .notes = contents->inventory.DescribeIgnored()};
  const ShrinkOptions& shrink = options.shrink;
  for (const auto& [name, split] : contents->draft.splits) {
    const bool is_evaluation =
        name.empty() ? IsNamedForEvaluation(contents->inventory.roots) : name != "train";
    const bool shrinks = shrink.short_side > 0 && (!is_evaluation || shrink.evaluation_too);
    if (shrink.short_side > 0 && !shrinks) {
      const std::string kept = name.empty() ? split.shown + ", which is named for evaluation," : name;
      input.notes.push_back("Kept " + kept + " at full size; --shrink-eval shrinks it too");
    }
    input.splits.push_back(NewListedSplit(contents, split, shrinks ? shrink.short_side : 0, shrink.quality));
  }
  return input;
}

}  // namespace shardpack
