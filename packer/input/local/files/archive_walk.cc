#include "packer/input/local/files/archive_walk.h"

#include "common/base/file_names.h"
#include "common/base/text.h"

namespace shardpack {
namespace {

// Resolves "." and ".." in a member's path. As with tar, "/x" and "../x" both become "x".
std::string Normalize(std::string_view path) {
  std::string clean;
  while (!path.empty()) {
    const std::string_view part = TopOf(path);
    path.remove_prefix(std::min(part.size() + 1, path.size()));
    if (part == "..") {
      clean.resize(ParentOf(clean).size());
    } else if (part != ".") {
      clean = JoinPath(clean, part);
    }
  }
  return clean;
}

struct Walk {
  bool nested;
  const std::function<absl::Status(const WalkedMember&)>& visit;
  uint32_t next_number = 0, joins = 0;

  absl::Status Through(ArchiveReader& reader, const std::string& holder) {
    const std::string_view folder = ArchiveStem(holder).value_or("");
    const auto place = [&](std::string_view name) {
      std::string path = Normalize(name);
      // A nested cats.tar may hold cats/1.jpg or just 1.jpg. Both get the same path.
      if (!folder.empty() && TopOf(path) == BaseName(folder)) path.erase(0, TopOf(path).size() + 1);
      return JoinPath(folder, path);
    };
    while (true) {
      ASSIGN_OR_RETURN(const ArchiveMember* member, reader.Next());
      if (member == nullptr) break;
      joins += member->follows_join;
      if (std::max(member->name.size(), member->link_target.size()) > kLongestPath) {
        return Unsupported("%s has a member whose path, %s..., is longer than %d bytes; rename it",
                           reader.shown(), Printable(member->name.substr(0, 60)), kLongestPath);
      }
      const std::string path = place(member->name);
      const bool is_file = member->kind == ArchiveMember::Kind::kFile && !IsHiddenPath(path);
      if (is_file && nested && ArchiveStem(path)) {
        ASSIGN_OR_RETURN(ArchiveReader inner, reader.OpenNested());
        RETURN_IF_ERROR(Through(inner, path));
        continue;
      }
      std::string target;
      if (member->kind == ArchiveMember::Kind::kHardLink) target = place(member->link_target);
      if (member->kind == ArchiveMember::Kind::kSymlink && !member->link_target.starts_with('/'))
        target = place(JoinPath(ParentOf(member->name), member->link_target));
      RETURN_IF_ERROR(visit({path, target, holder, next_number++, joins, *member, reader}));
    }
    return absl::OkStatus();
  }
};

}  // namespace

absl::Status WalkArchive(const std::string& location, bool nested, const std::stop_token& stop,
                         const TextReading& reading,
                         const std::function<absl::Status(const WalkedMember&)>& visit) {
  ASSIGN_OR_RETURN(ArchiveReader reader, ArchiveReader::Open(location, stop, reading.log, reading.encoding));
  return Walk{nested, visit}.Through(reader, "");
}

bool IsHiddenPath(std::string_view path) {
  for (; !path.empty(); path = ParentOf(path)) {
    if (IsHiddenName(BaseName(path))) return true;
  }
  return false;
}

}  // namespace shardpack
