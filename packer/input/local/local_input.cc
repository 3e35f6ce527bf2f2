#include "packer/input/local/local_input.h"

#include "common/base/text.h"
#include "common/format/limits.h"
#include "packer/input/local/boxes/boxes.h"
#include "packer/input/local/file_split.h"
#include "packer/input/local/files/archive_scan.h"
#include "packer/input/local/files/roots.h"
#include "packer/input/local/labels/labelling.h"
#include "packer/input/local/layout/layout.h"
#include "packer/input/local/review/review.h"
#include "packer/input/local/rows/row_scan.h"
#include "packer/input/table/parquet.h"

namespace shardpack {
namespace {

// Lists the archive members that this run needs: those of the samples in the part that it packs.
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

// Whether everything that the user named has val or test in its name.
bool IsNamedForEvaluation(const std::vector<Root>& roots) {
  return std::all_of(roots.begin(), roots.end(), [](const Root& root) {
    return root.is_found || IsOneOf(SplitHint(root.name), {"val", "test"});
  });
}

bool IsParquetRoot(const Root& root) {
  return root.is_archive && (ExtensionOf(root.location) == "parquet" || IsParquet(root.location));
}

absl::Status CheckOptionsForFiles(const InputOptions& options, OptionSpelling spell) {
  if (!options.config.empty() || !options.image_column.empty())
    return InvalidArgument(
        "%s and %s are for Parquet files and the Hub, and this source is packed as files; leave them out, "
        "and name the folder that you want",
        spell("config"), spell("image_column"));
  if (options.files.empty() && !options.fields.empty())
    return InvalidArgument("%s needs %s, which says where the images are", spell("field"), spell("files"));
  if (options.labels.files.empty() && !options.labels.path_column.empty())
    return InvalidArgument("%s chooses from a label file; name one with %s", spell("path_column"),
                           spell("labels"));
  return absl::OkStatus();
}

void DropReservedColumns(Draft& draft, const Log& log) {
  for (ColumnSet& extras : draft.extras) {
    std::erase_if(extras, [&](const auto& column) {
      const absl::Status status = CheckColumnName(column.first);
      if (!status.ok()) log("warning: leaving out a column: " + Message(status));
      return !status.ok();
    });
  }
}

// A wanted column comes from the label files if one of them has it, and otherwise from the samples' JSON.
absl::Status AddColumns(const std::vector<std::string>& wanted, const Draft& draft, OptionSpelling spell,
                        SampleSettings& settings) {
  for (const ColumnSet& extras : draft.extras) {
    for (const auto& [name, column] : extras) MergeColumns(settings.columns, {{name, column.type()}});
  }
  bool has_json = false;
  for (size_t field = 0; field < draft.fields.size(); ++field)
    has_json |= IsSourceJson(draft.fields[field].name, "");
  for (const std::string& name : wanted) {
    if (FindColumn(settings.columns, name) != nullptr) continue;
    if (!has_json) {
      return InvalidArgument(
          "%s names '%s', but no label file has that column, and the samples have no JSON; check the name, "
          "or add the column later with 'shardpack annotate'",
          spell("columns"), Printable(name));
    }
    settings.json_keys.push_back(name);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<Input> OpenLocalInput(std::vector<Root> roots, const InputOptions& options,
                                     const InputContext& context) {
  const auto contents = std::make_shared<Contents>();
  auto& [inventory, spill, draft] = *contents;
  ASSIGN_OR_RETURN(Labelling labelling, Labelling::Read(options, context));
  ASSIGN_OR_RETURN(Boxes boxes, Boxes::Read(options, context));
  bool has_rows = roots.empty() || std::ranges::any_of(roots, IsParquetRoot);
  if (!has_rows) {
    ASSIGN_OR_RETURN(inventory, ListRoots(std::move(roots), options, context));
    has_rows = HoldsRows(inventory, options, context.log);
  }
  if (has_rows) {
    inventory = {};
    ASSIGN_OR_RETURN(const std::string download, ScanRows(options, context, *contents));
    InputOptions downloaded = options;
    downloaded.roots = {download};
    downloaded.config.clear();
    if (!download.empty()) return OpenInput(downloaded, context);
  } else {
    RETURN_IF_ERROR(CheckOptionsForFiles(options, context.spell));
    RETURN_IF_ERROR(labelling.ReadDevkitOf(inventory));
    ASSIGN_OR_RETURN(spill, ScanArchives(inventory, options, context));
    // With boxes, folders are no classes.
    InputOptions laid_out = options;
    if (!options.boxes.empty() && options.layout == Layout::kAuto) laid_out.layout = Layout::kFlat;
    ASSIGN_OR_RETURN(draft, LayOut(laid_out, labelling.known_classes(), inventory, context));
  }
  RETURN_IF_ERROR(boxes.AddTo(draft, inventory, labelling.known_classes()));
  ASSIGN_OR_RETURN(std::vector<std::string> classes, std::move(labelling).Finish(inventory, draft));
  RETURN_IF_ERROR(ReviewSamples({draft, classes, inventory, options, context}));
  if (draft.labels.size() == 0 && !draft.objects.empty()) classes = boxes.classes();
  DropReservedColumns(draft, context.log);
  for (auto& [name, split] : draft.splits) split.catalog.Shuffle(context.seed);
  if (spill && !has_rows)
    RETURN_IF_ERROR(SettleSpill(FindWanted(*contents), inventory, options.layout, spill, context));

  Input input{.notes = inventory.DescribeIgnored(), .patterns = draft.patterns};
  std::ranges::copy(boxes.notes(), std::back_inserter(input.notes));
  const bool has_own_json = draft.fields.contains({Field::Role::kOther, std::string(kShortMetadataField)});
  for (const auto& [name, split] : draft.splits) {
    const bool is_evaluation =
        name.empty() ? IsNamedForEvaluation(inventory.roots) : SplitHint(name) != "train";
    const bool may_shrink = !is_evaluation || options.shrink.evaluation_too;
    if (options.shrink.short_side > 0 && !may_shrink) {
      input.notes.push_back(
          absl::StrFormat("Kept %s at full size; %s shrinks it too",
                          name.empty() ? split.shown + ", which is named for evaluation," : name,
                          context.spell_in_notes.Switch("shrink_eval")));
    }
    InputSplit& added = *input.splits.emplace_back(NewFileSplit(contents, split.catalog));
    added.name = name;
    added.settings = options.Settings(classes, has_own_json, may_shrink);
    added.left_unlabelled = split.left_unlabelled;
    added.rows = split.rows;
    RETURN_IF_ERROR(AddColumns(options.columns, draft, context.spell, added.settings));
  }
  return input;
}

}  // namespace shardpack
