// Chooses the kind of input that the roots are.
#include "packer/input/input.h"

#include "common/base/text.h"
#include "common/format/limits.h"
#include "packer/input/local/files/roots.h"
#include "packer/input/local/local_input.h"
#include "packer/input/local/patterns/file_matches.h"
#include "packer/input/local/rows/row_scan.h"
#include "packer/input/packed/packed_input.h"

namespace shardpack {
namespace {

absl::StatusOr<std::vector<Root>> NameLocalRoots(const InputOptions& options) {
  return options.roots.size() == 1 && IsOnHub(options.roots[0]) ? std::vector<Root>()
                                                                : NameRoots(options.roots);
}

absl::Status CheckPatterns(const InputOptions& options, OptionSpelling spell) {
  const bool has_other_layout = options.layout != Layout::kAuto && options.layout != Layout::kClips;
  if (has_other_layout || options.pairs == true || options.sidecars || !options.image_tree.empty()) {
    return InvalidArgument(
        "%s says how the files are laid out, so leave out %s, %s, %s and %s, and describe masks and sidecars "
        "with %s",
        spell("files"), spell("layout"), spell("pairs"), spell("trees"), spell("sidecars"), spell("field"));
  }
  return Patterns::Parse(options.files, options.fields).status();
}

}  // namespace

absl::Status CheckInput(const InputOptions& options, OptionSpelling spell) {
  if (options.shrink.short_side == 0 && (options.shrink.quality || options.shrink.evaluation_too))
    return InvalidArgument("%s and %s apply only to shrunk images; add %s", spell("quality"),
                           spell.Switch("shrink_eval"), spell("short_side", "PX"));
  if (options.optimize_jpeg && options.check == Check::kHeader)
    return InvalidArgument(
        "%s gains little without the seek points that the full check records; leave out %s",
        spell.Switch("optimize_jpeg"), spell("check", "header"));
  for (const std::string& name : options.columns) RETURN_IF_ERROR(CheckColumnName(name));
  if (!options.boxes.empty() && (!options.labels.files.empty() || options.layout == Layout::kClips ||
                                 options.layout == Layout::kClasses)) {
    return InvalidArgument(
        "%s gives the classes, and the boxes of single images; leave out %s and %s, and add columns later "
        "with 'shardpack annotate'",
        spell("boxes"), spell("labels"), spell("layout"));
  }
  if (!options.files.empty()) RETURN_IF_ERROR(CheckPatterns(options, spell));
  return NameLocalRoots(options).status();
}

absl::StatusOr<Input> OpenInput(const InputOptions& options, const InputContext& context) {
  ASSIGN_OR_RETURN(std::vector<Root> roots, NameLocalRoots(options));
  std::vector<std::string> datasets;
  for (const Root& root : roots) {
    if (!root.is_archive && HoldsDataset(root.location)) datasets.push_back(root.location);
  }
  const bool describes_files =
      options.layout != Layout::kAuto || !options.labels.files.empty() || !options.files.empty();
  if (!datasets.empty() && !options.boxes.empty())
    return InvalidArgument("%s is a dataset, and %s needs the images as files; pack those",
                           Printable(datasets[0]), context.spell("boxes"));
  if (!roots.empty() && datasets.size() == roots.size() && !describes_files)
    return OpenPackedInput(datasets, options, context);
  if (!options.where.empty()) {
    return InvalidArgument(
        "%s selects by columns, so every source must be a dataset, with no %s or %s; pack first, and then "
        "select",
        context.spell("where"), context.spell("layout"), context.spell("labels"));
  }
  if (!datasets.empty()) {
    context.log(
        absl::StrFormat("warning: reading the dataset %s as plain tars, which loses its paths, class names "
                        "and columns; to keep them, "
                        "repack it without other sources, %s or %s, and then use %s or 'shardpack relabel'",
                        Printable(datasets[0]), context.spell("layout"), context.spell("labels"),
                        context.spell.Switch("append")));
  }
  return OpenLocalInput(std::move(roots), options, context);
}

}  // namespace shardpack
