// The part of StoredDataset that loads columns.
#include "absl/strings/str_join.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/dataset/index_memory.h"
#include "common/dataset/origin.h"
#include "common/dataset/shard_scan.h"
#include "common/dataset/stored_dataset.h"
#include "common/format/column_file.h"

namespace shardpack {
namespace {

// Lets filters and groups go by class, unless a stored column has this name.
constexpr std::string_view kClassColumn = "class";

// `cell_of` turns each of the values into its cell.
template <typename T, typename CellOf>
absl::StatusOr<Column> ColumnFrom(const absl::StatusOr<std::vector<T>>& values, ColumnType type,
                                  CellOf cell_of) {
  RETURN_IF_ERROR(values.status());
  Column column(type);
  for (const T& value : *values) column.Add(cell_of(value));
  return column;
}

Cell UnlessZero(uint64_t number) { return number == 0 ? Cell() : Cell::Of(static_cast<int64_t>(number)); }

}  // namespace

std::vector<ColumnInfo> StoredDataset::Columns() const {
  std::vector<ColumnInfo> columns = BuiltInColumns();
  columns.insert(columns.end(), manifest_.columns.begin(), manifest_.columns.end());
  return columns;
}

absl::StatusOr<ColumnInfo> StoredDataset::ColumnNamed(std::string_view name) const {
  const std::vector<ColumnInfo> columns = Columns();
  if (const ColumnInfo* column = FindColumn(columns, name)) return *column;
  if (AsciiLower(name) == kClassColumn) return ColumnInfo{std::string(kClassColumn), {ValueKind::kText}};
  const auto show = [](std::string* out, const ColumnInfo& column) { *out += Printable(column.name); };
  return InvalidArgument("%s has no column '%s', only %s; 'shardpack annotate' adds columns",
                         storage().Describe(""), Printable(name), absl::StrJoin(columns, ", ", show));
}

absl::StatusOr<Column> StoredDataset::ReadColumn(size_t shard, const ColumnInfo& column,
                                                 const ReadContext& context) {
  if (column.name == kContentColumn) return ColumnFrom(ContentHashes(shard), column.type, UnlessZero);
  if (column.name == kWidthColumn || column.name == kHeightColumn) {
    const auto side = column.name == kWidthColumn ? &ImageFacts::width : &ImageFacts::height;
    return ColumnFrom(Images(shard), column.type,
                      [&](const ImageFacts& image) { return UnlessZero(image.*side); });
  }
  if (column.name == kClassColumn && FindColumn(manifest_.columns, column.name) == nullptr) {
    return ColumnFrom(Labels(shard), column.type,
                      [&](int32_t label) { return label < 0 ? Cell() : Cell::Of(manifest_.classes[label]); });
  }
  ASSIGN_OR_RETURN(ColumnSet columns, ReadStoredColumns(shard, column.name, context));
  if (columns.empty()) return Column(column.type, manifest_.shards[shard].samples);
  Column& found = columns.begin()->second;
  found.Widen(column.type);
  return std::move(found);
}

absl::StatusOr<std::shared_ptr<const Column>> StoredDataset::KeptColumn(size_t shard, const std::string& name,
                                                                        const ReadContext& context) {
  const IndexMemory::Key key{number_, IndexMemory::Kind::kColumn, shard, Hash(name)};
  if (auto kept = IndexMemory::Find<Column>(key)) return kept;
  Column column({}, manifest_.shards[shard].samples);
  if (name == kPathColumn) {
    ASSIGN_OR_RETURN(column, ColumnFrom(SourcePaths(shard, context), {ValueKind::kText}, Cell::Of));
  } else if (const absl::StatusOr<ColumnInfo> info = ColumnNamed(name); info.ok()) {
    ASSIGN_OR_RETURN(column, ReadColumn(shard, *info, context));
  }
  auto loaded = std::make_shared<const Column>(std::move(column));
  IndexMemory::Keep(key, loaded, loaded->memory_bytes());
  return loaded;
}

absl::StatusOr<std::vector<Column>> StoredDataset::ReadWholeColumn(const ColumnInfo& column) {
  std::vector<Column> columns(manifest_.shards.size());
  RETURN_IF_ERROR(ForEachShard([&](size_t shard) -> absl::Status {
    ASSIGN_OR_RETURN(columns[shard], ReadColumn(shard, column));
    return absl::OkStatus();
  }));
  return columns;
}

absl::StatusOr<ColumnSet> StoredDataset::ReadStoredColumns(size_t shard, std::optional<std::string_view> only,
                                                           const ReadContext& context) {
  constexpr uint64_t kUsualHeaderBytes = 4096;
  const ShardInfo& info = manifest_.shards[shard];
  ColumnSet columns;
  if (info.columns_bytes == 0) return columns;
  const auto read = [&](Origin::Attempt& attempt) -> absl::Status {
    const auto bytes = [&](uint64_t offset, uint64_t size) {
      return attempt.ReadExactly(offset, std::min(size, info.columns_bytes), info.columns_bytes);
    };
    ASSIGN_OR_RETURN(std::string start, bytes(0, kUsualHeaderBytes));
    if (const uint64_t size = ColumnFileHeader::SizeIn(start); size > start.size()) {
      ASSIGN_OR_RETURN(start, bytes(0, size));
    }
    ASSIGN_OR_RETURN(const ColumnFileHeader header, ColumnFileHeader::Parse(start));
    if (header.hash != info.columns_hash || header.file_bytes != info.columns_bytes ||
        header.shard_hash != info.hash)
      return Damaged("its header does not match the manifest");
    for (const ColumnFileHeader::Block& block : header.blocks) {
      const ColumnInfo* listed = FindColumn(manifest_.columns, block.column.name);
      const std::string& name = listed != nullptr ? listed->name : block.column.name;
      const ColumnType type = listed != nullptr ? listed->type : ColumnType{ValueKind::kInteger, true};
      if (type.With(block.column.type) != type)
        return Damaged("its column '%s' does not fit the manifest", Printable(name));
      if (only && !IsSameColumnName(name, *only)) continue;
      ASSIGN_OR_RETURN(const std::string stored, bytes(block.chunk.offset, block.chunk.bytes));
      ASSIGN_OR_RETURN(columns[name], block.Open(stored, info.samples));
      columns[name].Widen(type);
    }
    return absl::OkStatus();
  };
  const std::string name = ColumnsName(shard, info);
  const absl::Status status =
      origin_->OrReplaced(name, origin_->Fetch(name, info.columns_bytes, context, read), context);
  if (Damaged.Matches(status))
    return Annotate(status, storage().Describe(name) + " is damaged: ", kDamageRemedy);
  RETURN_IF_ERROR(status);
  return columns;
}

absl::StatusOr<std::vector<uint64_t>> StoredDataset::ContentHashes(size_t shard) {
  ASSIGN_OR_RETURN(std::vector<uint64_t> hashes, IndexedContentHashes(shard));
  if (!hashes.empty()) return hashes;
  if (!logged_scan_.test_and_set()) {
    origin_->options().log(absl::StrFormat(
        "the indexes of %s hold no content hashes, so its shards are read for them; a repack stores them",
        storage().Describe("")));
  }
  ASSIGN_OR_RETURN(const auto index, Index(shard));
  ShardScan scan(*this, shard, *index);
  hashes.resize(index->samples());
  for (uint32_t sample = 0; sample < index->samples(); ++sample) {
    for (const Member& member : index->Members(sample)) {
      RETURN_IF_ERROR(scan.ReadTo(member.tar_offset).status());
      ASSIGN_OR_RETURN(const std::string_view bytes, scan.ReadTo(member.tar_offset + member.bytes));
      hashes[sample] += ContentHashTerm(index->fields()[member.field], bytes);
    }
  }
  return hashes;
}

}  // namespace shardpack
