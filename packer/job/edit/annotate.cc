#include <unordered_map>

#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/limits.h"
#include "packer/input/table/table.h"
#include "packer/job/edit/naming.h"

namespace shardpack {
namespace {

// Where a sample's new values are.
struct TableRow {
  static constexpr uint32_t kNoTable = UINT32_MAX;
  uint32_t table = kNoTable, row = 0;
};

class Annotation {
 public:
  Annotation(Editor& editor, const AnnotateOptions& options)
      : editor_(editor), options_(options), log_(editor.options().log) {
    for (const Editor::Part& part : editor.parts()) MergeColumns(stored_, part.dataset->manifest().columns);
  }

  absl::StatusOr<std::string> Run() {
    ASSIGN_OR_RETURN(labels_, editor_.ReadLabels());
    rows_.resize(labels_.size());
    TableChoice choice{options_.on, options_.columns};
    if (!options_.overwrite) choice.known = stored_;
    if (editor_.options().by_ids) {
      if (choice.key.empty()) choice.key = "id";
    } else if (const auto joined = editor_.parts()[0].dataset->ColumnNamed(options_.on); joined.ok()) {
      choice.key_types = {*joined};
    }
    for (const std::string& path : options_.tables) {
      ASSIGN_OR_RETURN(tables_.emplace_back(),
                       ReadKeyedTable(path, choice, {editor_.options().encoding, log_}));
      RETURN_IF_ERROR(SettleColumns(tables_.back()));
      RETURN_IF_ERROR(Join(tables_.back(), choice.key_types.empty() ? nullptr : choice.key_types.data()));
    }
    const uint64_t annotated = ReportSamplesWithoutRow();
    RETURN_IF_ERROR(editor_.StageColumns(std::bind_front(&Annotation::Apply, this)));
    const auto show = [](std::string* out, const ColumnInfo& column) {
      *out += Printable(column.name) + " (" + column.type.Name() + ")";
    };
    return absl::StrFormat("%s: set %s for %s\n", Printable(editor_.options().location),
                           absl::StrJoin(given_, ", ", show), Quantity(annotated, "sample"));
  }

 private:
  // Gives the table's columns the names that the dataset knows them by, and checks that their types fit.
  absl::Status SettleColumns(KeyedTable& table) {
    ColumnSet settled;
    for (auto& [heading, column] : table.columns) {
      if (FindColumn(BuiltInColumns(), heading) != nullptr) {
        log_(absl::StrFormat("warning: leaving out the column '%s' of %s, since every dataset has its own",
                             heading, table.shown));
        continue;
      }
      RETURN_IF_ERROR(Annotate(CheckColumnName(heading), table.shown + ": "));
      const ColumnInfo* old = FindColumn(stored_, heading);
      if (old == nullptr && !column.has_any()) {
        log_(absl::StrFormat("warning: leaving out the column '%s' of %s, since it has no values",
                             Printable(heading), table.shown));
        continue;
      }
      const ColumnInfo* known = old != nullptr && !options_.overwrite ? old : FindColumn(given_, heading);
      const ColumnType type = known == nullptr ? column.type() : known->type.With(column.type());
      if (!options_.overwrite)
        RETURN_IF_ERROR(CheckColumnsFit(stored_, "the dataset", {{heading, column.type()}}, table.shown));
      const ColumnInfo* named = old != nullptr ? old : known;
      const std::string name = named != nullptr ? named->name : heading;
      MergeColumns(given_, {{name, type}});
      settled[name] = std::move(column);
    }
    table.columns = std::move(settled);
    if (!table.columns.empty()) return absl::OkStatus();
    return InvalidArgument("%s has no column besides '%s' to add; check its header", table.shown,
                           Printable(table.key_name));
  }

  // Each row applies to all the samples that have its value in the dataset's column.
  absl::StatusOr<Joined> JoinByValue(const NamedRows& rows, const ColumnInfo& info, ColumnType type) {
    std::unordered_multimap<std::string_view, uint32_t> by_value;
    for (uint32_t row = 0; row < rows.names.size(); ++row) by_value.emplace(rows.names[row], row);
    Joined joined;
    std::vector<bool> is_used(rows.names.size());
    for (const Editor::Part& part : editor_.parts()) {
      ASSIGN_OR_RETURN(const ColumnInfo own, part.dataset->ColumnNamed(info.name));
      for (size_t shard = 0; shard < part.dataset->manifest().shards.size(); ++shard) {
        ASSIGN_OR_RETURN(Column values, part.dataset->ReadColumn(shard, own));
        values.Widen(type);
        for (size_t i = 0; i < values.size(); ++i) {
          if (!values.has(i)) continue;
          for (auto [at, end] = by_value.equal_range(values.At(i).Text()); at != end; ++at) {
            joined.pairs.push_back({part.first_sample + part.dataset->first_id(shard) + i, at->second});
            is_used[at->second] = true;
          }
        }
      }
    }
    for (size_t row = 0; row < is_used.size(); ++row) {
      if (!is_used[row]) joined.missing.Add(rows.Show(row));
    }
    return joined;
  }

  absl::Status Join(KeyedTable& table, const ColumnInfo* by_value) {
    const ColumnType type = table.keys.type();
    if (type.is_list)
      return Mismatch("%s has lists in the column '%s', which cannot name samples; choose another with --on",
                      table.shown, Printable(table.key_name));
    table.keys.Widen({ValueKind::kText});
    NamedRows rows{table.shown, {}, table.lines, table.key_name, !options_.on.empty()};
    rows.names.reserve(table.keys.size());
    for (size_t row = 0; row < table.keys.size(); ++row) rows.names.push_back(table.keys.text(row));
    ASSIGN_OR_RETURN(const Joined joined, by_value != nullptr ? JoinByValue(rows, *by_value, type)
                                                              : JoinByName(editor_, labels_, rows));
    RETURN_IF_ERROR(ReportMissingRows(editor_, rows, joined));

    const auto name_of = &ColumnSet::value_type::first;
    Examples repeated;
    for (const auto& [sample, row] : joined.pairs) {
      const TableRow earlier = std::exchange(rows_[sample], {static_cast<uint32_t>(tables_.size() - 1), row});
      if (earlier.table == TableRow::kNoTable) continue;
      const KeyedTable& other = tables_[earlier.table];
      if (!std::ranges::equal(other.columns, table.columns, {}, name_of, name_of)) {
        return InvalidArgument(
            "%s and %s have different columns for the same samples; annotate with one at a time", other.shown,
            table.shown);
      }
      if (RowOf(other.columns, earlier.row) != RowOf(table.columns, row)) {
        return Mismatch(
            "%s repeats a key with other values: %s and line %d%s both name %s; keep one row for each sample",
            table.shown, Printable(rows.Show(row)), other.lines[earlier.row],
            &other == &table ? "" : " of " + other.shown, Printable(ShowSample(editor_, sample)));
      }
      repeated.Add(rows.Show(row));
    }
    if (repeated.count() > 0)
      log_(absl::StrFormat("warning: %s has %s, with the same values: %s", table.shown,
                           Quantity(repeated.count(), "repeated key"), repeated.List()));
    return absl::OkStatus();
  }

  // Returns the number of samples that do have a row.
  uint64_t ReportSamplesWithoutRow() {
    constexpr uint64_t kSamplesShown = 3;
    uint64_t with = 0, without = 0;
    std::string shown;
    for (uint64_t sample = 0; sample < rows_.size(); ++sample) {
      if (rows_[sample].table != TableRow::kNoTable) {
        ++with;
      } else if (labels_[sample] != kRemoved && ++without <= kSamplesShown) {
        shown += (shown.empty() ? "" : ", ") + Printable(ShowSample(editor_, sample));
      }
    }
    if (without > 0) {
      log_(absl::StrFormat(
          "%s has %s without a row, whose values %s: %s%s", Printable(editor_.options().location),
          Quantity(without, "sample"), options_.overwrite ? "are null" : "stay as they were, or null", shown,
          without > kSamplesShown ? " and " + FormatCount(without - kSamplesShown) + " more" : ""));
    }
    return with;
  }

  absl::Status Apply(const Editor::Shard& shard, ColumnSet& columns) const {
    for (const ColumnInfo& info : given_) {
      const auto old = options_.overwrite ? columns.end() : columns.find(info.name);
      std::vector<const Column*> sources;
      for (const KeyedTable& table : tables_) {
        const auto found = table.columns.find(info.name);
        sources.push_back(found == table.columns.end() ? nullptr : &found->second);
      }
      Column updated(info.type);
      for (size_t i = 0; i < shard.samples; ++i) {
        const auto [table, row] = rows_[shard.first_sample + i];
        const bool is_given = table != TableRow::kNoTable && sources[table] != nullptr;
        updated.Add(is_given ? sources[table]->At(row) : old != columns.end() ? old->second.At(i) : Cell());
      }
      columns[info.name] = std::move(updated);
    }
    return absl::OkStatus();
  }

  Editor& editor_;
  const AnnotateOptions& options_;
  const Log& log_;
  std::vector<ColumnInfo> stored_, given_;
  std::vector<int32_t> labels_;
  std::deque<KeyedTable> tables_;
  std::vector<TableRow> rows_;  // By sample.
};

}  // namespace

absl::StatusOr<std::string> AnnotateFromTables(const EditOptions& edit, const AnnotateOptions& options) {
  return Editor::Run(edit, [&](Editor& editor) { return Annotation(editor, options).Run(); });
}

absl::StatusOr<std::string> SetColumn(const EditOptions& edit, const Manifest& opened,
                                      const std::string& name, const Column& by_id) {
  RETURN_IF_ERROR(CheckColumnName(name));
  return Editor::Run(edit, [&](Editor& editor) -> absl::StatusOr<std::string> {
    const Manifest& now = editor.parts()[0].dataset->manifest();
    if (editor.parts().size() > 1 ||
        now.PackedFingerprint(now.shards.size()) != opened.PackedFingerprint(opened.shards.size()))
      return Mismatch("%s was appended to or packed anew since it was opened; open it again",
                      Printable(edit.location));
    if (by_id.size() != now.samples())
      return InvalidArgument("%s has %s, but %s were given; give one for each id", Printable(edit.location),
                             Quantity(now.samples(), "id"), Quantity(by_id.size(), "value"));
    ASSIGN_OR_RETURN(const std::vector<int32_t> labels, editor.ReadLabels());
    RETURN_IF_ERROR(editor.StageColumns([&](const Editor::Shard& shard, ColumnSet& columns) {
      Column& column = columns[name] = Column(by_id.type());
      for (uint64_t id = shard.first_sample; id < shard.first_sample + shard.samples; ++id)
        column.Add(labels[id] == kRemoved ? Cell() : by_id.At(id));
      return absl::OkStatus();
    }));
    return "";
  });
}

}  // namespace shardpack
