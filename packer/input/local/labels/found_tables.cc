#include "packer/input/local/labels/found_tables.h"

#include <unistd.h>

#include <mutex>

#include "common/base/cores.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "packer/input/table/cell_types.h"
#include "packer/input/table/headings.h"

namespace shardpack {
namespace {

struct FoundTable {
  std::string location, key;
  std::string folder;  // The source path that its names start from.
};

std::optional<KeyedTable> ReadOrWarn(const FoundTable& found, const std::vector<std::string>& wanted,
                                     const TextReading& reading) {
  absl::StatusOr<KeyedTable> table = ReadKeyedTable(found.location, {.key = found.key}, reading);
  if (!table.ok()) {
    reading.log("warning: going on without the columns of a table: " + Message(table.status()));
    return std::nullopt;
  }
  std::erase_if(table->columns, [&](const auto& column) {
    return !wanted.empty() && !FindHeading({0, wanted}, column.first);
  });
  return *std::move(table);
}

std::string TableBesideTar(const std::string& tar) {
  const std::string table = std::string(StemOf(tar)) + ".parquet";
  return IsDigits(StemOf(BaseName(tar))) && access(table.c_str(), F_OK) == 0 ? table : "";
}

std::vector<FoundTable> FindTables(Inventory& inventory, bool has_label_files) {
  std::vector<FoundTable> tables;
  std::set<std::string> locations;
  for (const Root& root : inventory.roots) {
    const std::string table = root.is_archive ? TableBesideTar(root.location) : "";
    if (!table.empty()) tables.push_back({*locations.insert(table).first, "key", root.prefix});
  }
  for (File& file : inventory.files) {
    const std::string_view stem = StemOf(file.name());
    const bool is_metadata = stem == "metadata" && !has_label_files;
    if (file.is_image || inventory.roots[file.root].is_archive || (!is_metadata && !IsDigits(stem))) continue;
    const std::string location = inventory.Locate(file), extension = ExtensionOf(location);
    if (is_metadata && IsOneOf(extension, {"csv", "jsonl", "parquet"})) {
      tables.push_back({location, "file_name", std::string(ParentOf(file.path()))});
    } else if (extension == "parquet" && access(std::string(StemOf(location)).c_str(), F_OK) == 0) {
      tables.push_back({location, "key", std::string(StemOf(file.path()))});
    } else if (!locations.contains(location)) {
      continue;
    }
    file.fate = Fate::kUsed;
  }
  return tables;
}

}  // namespace

std::optional<KeyedTable> ReadTableBesideTar(const std::string& tar, const std::vector<std::string>& wanted,
                                             const TextReading& reading) {
  const std::string table = TableBesideTar(tar);
  return table.empty() ? std::nullopt : ReadOrWarn({table, "key"}, wanted, reading);
}

absl::StatusOr<LabelTable> ReadFoundTables(Inventory& inventory, const InputOptions& options, bool may_label,
                                           const InputContext& context) {
  const std::vector<FoundTable> found = FindTables(inventory, !options.labels.files.empty());
  LabelTable all{.gives_labels = false, .is_found = true};
  if (found.empty()) return all;
  all.shown = Printable(found[0].location) + (found.size() > 1 ? " and the tables like it" : "");
  std::vector<std::string> wanted = options.columns;
  if (!wanted.empty())
    wanted.push_back(options.labels.label_column.empty() ? "label" : options.labels.label_column);
  std::mutex mutex;
  std::vector<std::string> warnings;
  TextReading reading = context.reading();
  reading.log = [&](const std::string& line) {
    const std::lock_guard lock(mutex);
    warnings.push_back(line);
  };
  // Each Parquet file takes a Python of its own, so several are read at once.
  const size_t at_once = UsableCores();
  for (size_t first = 0; first < found.size(); first += at_once) {
    std::vector<std::optional<KeyedTable>> tables(std::min(at_once, found.size() - first));
    RETURN_IF_ERROR(ParallelFor(tables.size(), at_once, [&](size_t i) {
      tables[i] = ReadOrWarn(found[first + i], wanted, reading);
      return CheckNotStopped(context.stop);
    }));
    for (const std::string& line : std::exchange(warnings, {})) context.log(line);
    for (size_t i = 0; i < tables.size(); ++i) {
      if (!tables[i]) continue;
      ColumnSet& columns = tables[i]->columns;
      std::optional<Column> labels;
      // img2dataset's tables give no labels, as they give none to an adopted tar.
      const std::string& chosen = options.labels.label_column;
      const bool may_guess = may_label && found[first + i].key == "file_name";
      if (const auto label = columns.find(chosen.empty() && may_guess ? "label" : chosen);
          label != columns.end() && options.labels.files.empty()) {
        const ColumnType type = label->second.type();
        if (!type.is_list && type.kind != ValueKind::kFloat)
          labels = std::move(columns.extract(label).mapped());
      }
      all.gives_labels |= labels.has_value();
      for (size_t row = 0; row < tables[i]->lines.size(); ++row) {
        AddRow(all.extras, all.rows.size(), RowOf(columns, row));
        all.Add(JoinPath(found[first + i].folder, tables[i]->keys.At(row).Text()),
                labels ? AsLabel(labels->At(row).Text()) : "", tables[i]->lines[row], all.rows.size());
      }
    }
  }
  for (auto& [name, column] : all.extras) column.PadTo(all.rows.size());
  return all;
}

}  // namespace shardpack
