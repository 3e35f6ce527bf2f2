#include "packer/tar/zip_end.h"

#include <algorithm>

#include "common/base/bytes.h"
#include "common/base/hash.h"
#include "common/base/spelling.h"
#include "common/base/text.h"

namespace shardpack {
namespace {

constexpr size_t kRecordBytes = 22, kLocatorBytes = 20, kRecord64Bytes = 56, kEntryBytes = 46;
// Enough for the records at the end and the longest comment.
constexpr uint64_t kTailBytes = 80'000;

// libarchive may turn backslashes into slashes, and add a slash to a folder.
uint64_t HashOfName(std::string_view name) {
  std::string plain(name.substr(0, name.find('\0')));
  std::ranges::replace(plain, '\\', '/');
  if (plain.ends_with('/')) plain.pop_back();
  return Hash(plain);
}

// libarchive prefers a Unicode name among the extra fields, and composes letters with their combining marks.
bool MayBeRespelled(std::string_view name, std::string_view extra_fields) {
  constexpr uint16_t kUnicodePath = 0x7075;
  for (ByteReader fields(extra_fields); fields.remaining() > 0; fields.Bytes(fields.Little<uint16_t>())) {
    if (fields.Little<uint16_t>() == kUnicodePath) return true;
  }
  // How the UTF-8 of such marks starts.
  return name.find_first_of("\xCC\xCD\xD9\xE0\xE1\xED\xF0") != std::string_view::npos ||
         name.find("\xE3\x82") != std::string_view::npos;
}

// Where the zip ends, apart from zeros after it. Its last record may itself end in zeros.
absl::StatusOr<uint64_t> FindEnd(uint64_t zip_bytes, const ZipBytes& read) {
  for (uint64_t end = zip_bytes; end > 0;) {
    const uint64_t size = std::min(end, kTailBytes);
    end -= size;
    ASSIGN_OR_RETURN(const std::string block, read(end, size));
    if (const size_t last = block.find_last_not_of('\0'); last != std::string::npos)
      return std::min<uint64_t>(zip_bytes, end + last + kRecordBytes);
  }
  return 0;
}

}  // namespace

void ZipEndCheck::AddMember(std::string_view name, bool is_converted) {
  name_hashes_.push_back(HashOfName(name));
  has_converted_names_ = is_converted;
}

absl::Status ZipEndCheck::CompareNames(std::string_view directory) {
  std::ranges::sort(name_hashes_);
  for (ByteReader entries(directory); entries.remaining() >= kEntryBytes;) {
    const std::string_view entry = entries.Bytes(kEntryBytes);
    if (!entry.starts_with("PK\1\2")) break;  // A signature may follow the entries.
    const std::string_view name = entries.Bytes(LoadLittle<uint16_t>(entry.data() + 28));
    const std::string_view extra_fields = entries.Bytes(LoadLittle<uint16_t>(entry.data() + 30));
    entries.Bytes(LoadLittle<uint16_t>(entry.data() + 32));
    if (has_converted_names_ && !IsAscii(name)) continue;
    if (!std::ranges::binary_search(name_hashes_, HashOfName(name)) && !MayBeRespelled(name, extra_fields))
      return Damaged("its directory lists %s, but that member's header has another name", Printable(name));
  }
  return absl::OkStatus();
}

absl::Status ZipEndCheck::Run(uint64_t zip_bytes, const ZipBytes& read) {
  ASSIGN_OR_RETURN(const uint64_t end, FindEnd(zip_bytes, read));
  const uint64_t tail_offset = end - std::min(end, kTailBytes), members = name_hashes_.size();
  ASSIGN_OR_RETURN(const std::string tail_bytes, read(tail_offset, end - tail_offset));
  const std::string_view tail = tail_bytes;
  size_t at =
      tail.size() < kRecordBytes ? std::string_view::npos : tail.rfind("PK\5\6", tail.size() - kRecordBytes);
  if (at == std::string_view::npos) return Damaged("it does not end in a zip's directory");
  const char* record = tail.data() + at;
  const size_t comment_end = at + kRecordBytes + LoadLittle<uint16_t>(record + 20);
  if (tail.find_first_not_of(std::string_view("\0\r\n ", 4), comment_end) != std::string_view::npos)
    return Damaged("other data follows its directory");

  // Without zip64, some writers let these numbers wrap around, or stop the count at its highest value.
  const auto listed = LoadLittle<uint16_t>(record + 10);
  bool has_all = listed == static_cast<uint16_t>(members) || (listed == UINT16_MAX && members > listed);
  uint64_t directory_bytes = LoadLittle<uint32_t>(record + 12);
  bool is_in_place = LoadLittle<uint32_t>(record + 12) + LoadLittle<uint32_t>(record + 16) ==
                     static_cast<uint32_t>(tail_offset + at);
  if (at >= kLocatorBytes && tail.substr(at - kLocatorBytes).starts_with("PK\6\7")) {
    at = at < kLocatorBytes + kRecord64Bytes ? std::string_view::npos
                                             : tail.rfind("PK\6\6", at - kLocatorBytes - kRecord64Bytes);
    if (at == std::string_view::npos) return Damaged("its directory is damaged");
    record = tail.data() + at;
    has_all = LoadLittle<uint64_t>(record + 32) == members;
    directory_bytes = LoadLittle<uint64_t>(record + 40);
    is_in_place = directory_bytes + LoadLittle<uint64_t>(record + 48) == tail_offset + at;
  }
  if (!is_in_place || directory_bytes > tail_offset + at)
    return Damaged("its directory is out of place, as when zips are joined with cat");
  if (!has_all) return Damaged("its directory lists other members than it holds");
  ASSIGN_OR_RETURN(const std::string directory, read(tail_offset + at - directory_bytes, directory_bytes));
  return CompareNames(directory);
}

}  // namespace shardpack
