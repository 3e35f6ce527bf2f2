#include "common/format/seek_records.h"

#include "common/base/bytes.h"

namespace shardpack {
namespace {

// No record starts with this, so readers that know only single records pass over a list.
constexpr char kListMark = 0;

}  // namespace

std::string JoinSeekRecords(std::vector<FieldRecord> records, std::string_view main_field) {
  std::erase_if(records, [](const FieldRecord& each) { return each.record.empty(); });
  if (records.empty()) return "";
  if (records.size() == 1 && records[0].field == main_field) return std::move(records[0].record);
  std::string entry(1, kListMark);
  for (const auto& [field, record] : records) {
    AppendString(entry, field);
    AppendString(entry, record);
  }
  return entry;
}

std::string_view FindSeekRecord(std::string_view entry, std::string_view field, bool is_main) {
  if (!entry.starts_with(kListMark)) return is_main ? entry : "";
  for (ByteReader reader(entry.substr(1)); reader.ok() && !reader.finished();) {
    const std::string_view name = reader.String(), record = reader.String();
    if (name == field) return record;
  }
  return "";
}

}  // namespace shardpack
