#include "packer/output/records.h"

#include <filesystem>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/output/output_files.h"

namespace shardpack {
namespace {

// Change it with the layout of any record.
constexpr uint64_t kLayout = 1;

absl::Status Write(const std::string& path, std::string_view bytes, Durability durability) {
  if (durability == Durability::kSynced) return WriteSyncedFile(path, bytes);
  ASSIGN_OR_RETURN(OutputFile file, OutputFile::Create(path));
  return file.Append(bytes);
}

}  // namespace

absl::Status WriteRecord(const std::string& path, std::string payload, Durability durability) {
  AppendLittle(payload, Hash(payload, kLayout));
  const std::string draft = path + "-draft";
  absl::Status status = Write(draft, payload, durability);
  if (status.ok()) status = Rename(draft, path);
  if (!status.ok()) RemoveFile(draft).IgnoreError();
  if (!status.ok() || durability == Durability::kMayBeLost) return status;
  return SyncFolder(std::filesystem::path(path).parent_path());
}

absl::StatusOr<std::string> ReadRecord(const std::string& path) {
  ASSIGN_OR_RETURN(std::string bytes, ReadFile(path, 16 * kGiB));
  const size_t size = bytes.size() - std::min(bytes.size(), sizeof(uint64_t));
  if (size == 0 || LoadLittle<uint64_t>(bytes.data() + size) != Hash({bytes.data(), size}, kLayout))
    return Damaged("%s is damaged, or comes from another version of shardpack", Printable(path));
  bytes.resize(size);
  return bytes;
}

void AppendStrings(std::string& out, const std::vector<std::string>& texts) {
  AppendVarint(out, texts.size());
  for (const std::string& text : texts) AppendString(out, text);
}

std::vector<std::string> ReadStrings(ByteReader& reader) {
  std::vector<std::string> texts;
  for (uint64_t left = reader.Varint(); left > 0 && reader.ok(); --left) texts.emplace_back(reader.String());
  return texts;
}

}  // namespace shardpack
