#include "common/format/seek_table.h"

namespace shardpack {

uint64_t SeekTableBytesFromFooter(std::string_view footer) {
  return SeekTableBytes(ByteReader(footer).Little<uint32_t>());
}

std::optional<std::vector<SeekTableEntry>> ParseSeekTable(std::string_view table) {
  ByteReader reader(table);
  reader.Bytes(SeekTableBytes(0) - kSeekTableFooterBytes);
  std::vector<SeekTableEntry> frames;
  while (reader.remaining() > kSeekTableFooterBytes)
    frames.push_back({.bytes = reader.Little<uint32_t>(), .tar_bytes = reader.Little<uint32_t>()});
  if (SerializeSeekTable(frames) != table) return std::nullopt;
  return frames;
}

}  // namespace shardpack
