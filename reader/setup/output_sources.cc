#include "reader/setup/output_sources.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/format/objects.h"

namespace shardpack {
namespace {

using OutputKind = shardread::Output::Kind;

int PositionAdding(std::vector<std::string>& names, const std::string& name) {
  const auto position = std::ranges::find(names, name) - names.begin();
  if (position == std::ssize(names)) names.push_back(name);
  return position;
}

// Finds the fields and the column that one of an output's names stands for.
class SourceFinder {
 public:
  SourceFinder(std::span<const SourceSpec> sources, OutputPlan& plan) : sources_(sources), plan_(plan) {}

  // Widens `type` to that of the column, if the name is one's.
  absl::StatusOr<OutputSource> Find(const CheckedOutput& output, const std::string& name, ColumnType& type) {
    const bool only_columns = output.kind == OutputKind::kColumn || output.kind == OutputKind::kMultiHot;
    const bool any_columns = only_columns || (output.kind == OutputKind::kText && output.key.empty());
    OutputSource found{name};
    absl::Status lack;
    for (const SourceSpec& source : sources_) {
      const StoredDataset& dataset = *source.dataset;
      const absl::StatusOr<ColumnInfo> column = dataset.ColumnNamed(name);
      if (!only_columns && AddFields(dataset, name, /*by_stem=*/false, found)) continue;
      if (any_columns && column.ok()) {
        if (found.cell >= 0 && (type.kind == ValueKind::kText) != (column->type.kind == ValueKind::kText))
          return InvalidArgument("the column '%s' has text in one dataset, and numbers in another",
                                 Printable(name));
        found.cell = PositionAdding(plan_.columns, name);
        type = type.With(column->type);
      } else if (only_columns) {
        lack.Update(column.status());
      } else if (!AddFields(dataset, name, /*by_stem=*/true, found)) {
        lack.Update(Lacks(dataset, name, any_columns));
      }
    }
    const bool is_nowhere = found.cell < 0 && found.fields.empty();
    const bool has_others = output.kind == OutputKind::kText && output.from.size() > 1;
    if (is_nowhere || !(output.may_be_missing() || has_others)) RETURN_IF_ERROR(lack);
    return found;
  }

 private:
  bool AddFields(const StoredDataset& dataset, const std::string& name, bool by_stem, OutputSource& found) {
    bool any = false;
    for (const std::string& field : dataset.manifest().fields) {
      if ((by_stem ? field.substr(0, field.rfind('.')) : field) != name) continue;
      PositionAdding(found.fields, field);
      PositionAdding(plan_.fields, field);
      any = true;
    }
    return any;
  }

  static absl::Status Lacks(const StoredDataset& dataset, const std::string& name, bool or_column) {
    if (name == kObjectsField)
      return InvalidArgument("%s has no boxes; pack it with --boxes, or from a YOLO tree",
                             dataset.storage().Describe(""));
    std::vector<std::string> names = dataset.manifest().fields;
    for (const ColumnInfo& column : dataset.manifest().columns) {
      if (or_column) names.push_back(column.name);
    }
    return InvalidArgument("%s has no field%s '%s', only %s; choose among those",
                           dataset.storage().Describe(""), or_column ? " or column" : "", Printable(name),
                           Printable(absl::StrJoin(names, ", ").substr(0, 200)));
  }

  const std::span<const SourceSpec> sources_;
  OutputPlan& plan_;
};

}  // namespace

absl::StatusOr<ColumnType> FindOutputSources(std::span<const SourceSpec> sources, CheckedOutput& output,
                                             OutputPlan& plan) {
  SourceFinder finder(sources, plan);
  ColumnType column;
  for (const std::string& name : output.from) {
    ColumnType type;
    ASSIGN_OR_RETURN(output.sources.emplace_back(), finder.Find(output, name, type));
    column = column.With(type);
  }
  if (output.kind == OutputKind::kPath)
    output.sources = {{.cell = PositionAdding(plan.columns, kPathColumn)}};
  if (output.kind == OutputKind::kOriginalSize) {
    for (const char* name : {kOriginalWidthColumn, kOriginalHeightColumn})
      output.sources.push_back({.name = name, .cell = PositionAdding(plan.columns, name)});
  }
  if (output.kind == OutputKind::kObjects) {
    ASSIGN_OR_RETURN(output.sources.emplace_back(), finder.Find(output, kObjectsField, column));
  }
  return column;
}

}  // namespace shardpack
