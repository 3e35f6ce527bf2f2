#include "tools/cli/state_file.h"

#include <unistd.h>

#include <filesystem>

#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/flat_json.h"
#include "packer/output/output_files.h"

namespace shardpack::cli {

absl::StatusOr<StateFile> ReadStateFile(const std::string& path) {
  constexpr char kFromPython[] =
      "; to resume from Python's checkpoint, save the loader's state alone, with "
      "json.dump(loader.state_dict(), file)";
  const absl::StatusOr<std::string> text = ReadFile(path, 2 * kMiB);
  RETURN_IF_ERROR(Annotate(text.status(), "", Unsupported.Matches(text.status()) ? kFromPython : ""));
  // torch.save writes a zip, and a pickle begins with this byte.
  if (text->starts_with("PK") || text->starts_with('\x80'))
    return Unsupported("%s is a pickle, which only Python can read%s", Printable(path), kFromPython);

  const auto json = ParseFlatJson(*text);
  auto members = json.value_or(std::map<std::string, std::string>());
  const std::optional<int64_t> epoch = ParseInteger<int64_t>(members["epoch"]);
  const bool is_pythons = epoch && members.contains("position");
  if (json && !is_pythons && !members.contains("format") && !members.contains("checksum"))
    return Unsupported("%s is other JSON than a saved state%s", Printable(path), kFromPython);
  StateFile file{.text = is_pythons ? members["position"] : *text};
  const absl::StatusOr<SavedState> saved = ParseState(file.text);
  RETURN_IF_ERROR(Annotate(saved.status(), Printable(path) + ": "));
  file.saved = *saved;
  file.epoch = is_pythons ? *epoch : static_cast<int64_t>(saved->epoch);
  file.starts_afresh = is_pythons && members["step"] == "0" && std::cmp_equal(*epoch, saved->epoch);
  return file;
}

absl::Status WriteStateFile(const std::string& path, const std::string& state, int rank) {
  const std::string line = state + "\n";
  std::error_code error;
  if (const auto kind = std::filesystem::symlink_status(path, error);
      exists(kind) && !is_regular_file(kind)) {
    std::FILE* file = std::fopen(path.c_str(), "w");
    const bool written = file != nullptr && std::fputs(line.c_str(), file) >= 0;
    return file != nullptr && std::fclose(file) == 0 && written ? absl::OkStatus()
                                                                : SystemError(errno, "write", path);
  }
  const std::string temporary = absl::StrFormat("%s.%d-%d.tmp", path, rank, getpid());
  absl::Status status = WriteSyncedFile(temporary, line);
  if (status.ok()) status = Rename(temporary, path);
  if (!status.ok()) RemoveFile(temporary).IgnoreError();
  return status;
}

}  // namespace shardpack::cli
