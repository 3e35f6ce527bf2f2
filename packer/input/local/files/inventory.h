// Every file of a local input, whether it lies in a folder or in an archive.
#pragma once

#include <sys/stat.h>

#include <deque>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/file_names.h"
#include "common/base/status.h"
#include "common/base/string_arena.h"
#include "common/base/units.h"
#include "packer/sample/sample_input.h"

namespace shardpack {

// What became of a file. kOpen means undecided and kUsed means packed. The rest are reasons to ignore it.
enum class Fate : uint8_t {
  kOpen,
  kUsed,
  kHidden,
  kNoImage,
  kOutsideClasses,
  kOutsideImages,
  kUnmatched,
  kMaskAlone,
  kNoRow,
  kNoField,
  kReplaced,
  kLink,
};

struct File {
  static constexpr uint64_t kNotSpilled = UINT64_MAX;
  static constexpr int32_t kNoNumber = INT32_MIN;

  char* path_start = nullptr;
  uint32_t path_bytes = 0;
  uint32_t root = 0;
  uint64_t position = kNotSpilled;  // These three are for the members of archives.
  uint32_t member = 0, bytes = 0;
  int32_t number = kNoNumber;  // What a .cls file holds.
  Fate fate = Fate::kOpen;
  bool is_image = false;

  // The source path, which starts with its root's prefix.
  std::string_view path() const { return {path_start, path_bytes}; }
  std::string_view name() const { return BaseName(path()); }
};

// A folder or an archive that is laid out on its own.
struct Root {
  std::string location;  // On disk.
  std::string name;      // Without an archive's extension.
  std::string prefix;    // Keeps its paths apart from those of other roots.
  std::string split;     // The split that all of it belongs to, if its name says so.
  std::string start;     // If set, only this folder within it is packed.
  bool is_archive = false, is_pipe = false;
  bool is_found = false;  // It was found in a folder, rather than named by the user.
  uint64_t bytes = 0, stamp = 0;

  size_t first_file = 0, end_file = 0;
  // The folders that hold no files, each with its error if it could not be listed.
  std::map<std::string, absl::Status> bare_folders;
  bool is_webdataset = false;
  std::string wrapper;  // The folder around an archive's content, which paths leave out.

  // A source path without this root's prefix.
  std::string_view Inner(std::string_view path) const {
    return path.substr(prefix.empty() ? 0 : std::min(prefix.size() + 1, path.size()));
  }
  // The location of a source path on disk. Within an archive, it serves only for messages.
  std::string Locate(std::string_view path) const;
};

struct Inventory {
  std::vector<Root> roots;
  std::deque<File> files;
  StringArena paths;
  std::map<Fate, Examples> ignored;           // Ignored files that were never added to `files`.
  std::map<const char*, std::string> faults;  // Why a row has no image, by its sample's `path_start`.
  std::string devkit;                         // The location of ImageNet's devkit, if the input has it.
  std::string kaggle_labels;                  // The text of LOC_val_solution.csv, likewise.
  // The members of archives that may be YOLO's labels or class names, by their root and member.
  std::map<std::pair<uint32_t, uint32_t>, std::string> yolo_texts;

  File& Add(uint32_t root, std::string_view path);
  std::string Locate(const File& file) const { return roots[file.root].Locate(file.path()); }
  // Lines for the summary, once every file that is packed has been marked.
  std::vector<std::string> DescribeIgnored() const;
};

uint64_t StampOf(const struct stat& facts);

// The label in a .cls file; File::kNoNumber if it holds something else.
inline constexpr uint64_t kMaxClsBytes = 64;
int32_t ParseCls(std::string_view text);

}  // namespace shardpack
