#include "packer/input/local/labels/labelling.h"

#include <unistd.h>

#include "common/base/text.h"
#include "packer/input/local/files/roots.h"
#include "packer/input/local/labels/class_file.h"
#include "packer/input/local/labels/class_numbers.h"
#include "packer/input/local/labels/found_tables.h"
#include "packer/input/local/labels/matching.h"
#include "packer/input/table/parquet.h"

namespace shardpack {
namespace {

absl::StatusOr<LabelTable> ReadLabelFile(std::string path, const LabelOptions& options,
                                         const std::vector<std::string>& columns,
                                         const InputContext& context) {
  const std::string split = TakeSplitName(path);
  ASSIGN_OR_RETURN(const std::string text, ReadTableText(path, context.reading()));
  ASSIGN_OR_RETURN(LabelTable table, ParseLabelTable(text, Printable(path), options, context, &columns));
  table.location = path;
  table.split = split;
  return table;
}

// Whether a split has ImageNet's validation images as they are distributed, in no class folders.
bool HasFlatValidation(const Split& split) {
  const auto& samples = split.catalog.entries();
  return split.class_folders.empty() &&
         std::any_of(samples.begin(), samples.end(), [](const Catalog::Entry& sample) {
           return BaseName(sample.path()).starts_with("ILSVRC2012_val_");
         });
}

}  // namespace

std::string TakeSplitName(std::string& path) {
  const size_t equals = path.find('=');
  if (equals >= path.find('/') || access(path.c_str(), F_OK) == 0) return "";
  const std::string split = AsciiLower(path.substr(0, equals));
  path.erase(0, equals + 1);
  return SplitOrder(split) != kNoSplit ? SplitHint(split) : split;
}

absl::StatusOr<Labelling> Labelling::Read(const InputOptions& input, const InputContext& context) {
  const LabelOptions& options = input.labels;
  Labelling labelling(input, context);
  for (const std::string& file : options.files) {
    ASSIGN_OR_RETURN(labelling.tables_.emplace_back(), ReadLabelFile(file, options, input.columns, context));
  }
  ASSIGN_OR_RETURN(labelling.classes_, StartingClasses(options.classes, context));
  return labelling;
}

absl::Status Labelling::ReadDevkitOf(const Inventory& inventory) {
  if (inventory.devkit.empty() || !tables_.empty()) return absl::OkStatus();
  ASSIGN_OR_RETURN(devkit_, ReadDevkit(inventory.devkit));
  return absl::OkStatus();
}

absl::Status Labelling::AddImageNetLabels(const Inventory& inventory, const Draft& draft) {
  const auto validation = std::find_if(draft.splits.begin(), draft.splits.end(),
                                       [](const auto& entry) { return HasFlatValidation(entry.second); });
  if (!tables_.empty() || validation == draft.splits.end()) return absl::OkStatus();
  if (devkit_) {
    tables_.push_back(std::move(devkit_->validation));
    if (classes_.names.empty() && validation == draft.splits.begin()) classes_.names = devkit_->classes;
  } else if (!inventory.kaggle_labels.empty()) {
    ASSIGN_OR_RETURN(tables_.emplace_back(),
                     ParseLabelTable(inventory.kaggle_labels, std::string(kKaggleLabels), {}, context_));
  } else {
    context_.log(
        "ImageNet's validation labels are in ILSVRC2012_devkit_t12.tar.gz; put it beside the images' "
        "downloads");
    return absl::OkStatus();
  }
  tables_[0].split = validation->first;
  context_.log(absl::StrFormat("labelling %s by %s", validation->second.shown, tables_[0].shown));
  return absl::OkStatus();
}

absl::StatusOr<std::vector<std::string>> Labelling::Finish(Inventory& inventory, Draft& draft) && {
  RETURN_IF_ERROR(AddImageNetLabels(inventory, draft));
  const LabelOptions& labels = options_.labels;
  const bool lacks_labels = tables_.empty() && draft.labels.size() == 0;
  LabelTable found;
  if (!draft.patterns.empty()) {
    ASSIGN_OR_RETURN(found, ReadFoundTables(inventory, options_, lacks_labels, context_));
  }
  const bool chooses_label = !labels.label_column.empty() && labels.label_column != "none";
  if (chooses_label && tables_.empty() && !draft.patterns.empty() && !found.gives_labels) {
    return InvalidArgument(
        "%s chooses a column of classes, but %s; name a label file with %s", context_.spell("label_column"),
        found.rows.empty() ? "the source has no table" : found.shown + " has none of that name",
        context_.spell("labels"));
  }
  const Unlabelled unlabelled =
      labels.unlabelled.value_or(tables_.empty() ? Unlabelled::kKeep : Unlabelled::kSkip);
  if (!found.rows.empty()) {
    context_.log(absl::StrFormat("taking %s from %s", found.gives_labels ? "labels and columns" : "columns",
                                 found.shown));
    tables_.push_back(std::move(found));
  }
  RETURN_IF_ERROR(ApplyLabels(std::exchange(tables_, {}), unlabelled, inventory, draft, context_));
  return NumberClasses(draft, std::move(classes_), labels, context_);
}

}  // namespace shardpack
