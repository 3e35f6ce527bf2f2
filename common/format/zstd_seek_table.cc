#include "common/format/zstd_seek_table.h"

namespace shardpack {

uint64_t ZstdSeekTableBytesFromFooter(std::string_view footer) {
  return ZstdSeekTableBytes(ByteReader(footer).Little<uint32_t>());
}

std::optional<std::vector<ZstdSeekTableEntry>> ParseZstdSeekTable(std::string_view table) {
  ByteReader reader(table);
  reader.Bytes(ZstdSeekTableBytes(0) - kZstdSeekTableFooterBytes);
  std::vector<ZstdSeekTableEntry> chunks;
  while (reader.remaining() > kZstdSeekTableFooterBytes)
    chunks.push_back({.bytes = reader.Little<uint32_t>(), .tar_bytes = reader.Little<uint32_t>()});
  if (SerializeZstdSeekTable(chunks) != table) return std::nullopt;
  return chunks;
}

}  // namespace shardpack
