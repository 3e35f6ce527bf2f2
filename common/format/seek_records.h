// A sample's entry in a seek file, which has the records of its images (docs/reference/format.md).
#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace shardpack {

struct FieldRecord {
  std::string field, record;
};

std::string JoinSeekRecords(std::vector<FieldRecord> records, std::string_view main_field);

// Empty if the field has none. Any bytes are safe to pass.
std::string_view FindSeekRecord(std::string_view entry, std::string_view field, bool is_main);

}  // namespace shardpack
