#pragma once

#include <functional>
#include <string>

#include "common/base/text_file.h"
#include "packer/tar/archive_reader.h"

namespace shardpack {

struct WalkedMember {
  // Relative and without "." or "..". A member of dir/inner.tar lies in dir/inner/.
  std::string path;
  std::string link_target;  // In the same form as `path`.
  std::string holder;       // The path of the nested archive that holds it, if any.
  uint32_t number = 0;      // The same on every walk.
  uint32_t joins = 0;       // How many joins between tars lie before it.
  const ArchiveMember& member;
  ArchiveReader& reader;
};

// Visits every member in order. With `nested`, an archive within it is replaced by its members.
absl::Status WalkArchive(const std::string& location, bool nested, const std::stop_token& stop,
                         const TextReading& reading,
                         const std::function<absl::Status(const WalkedMember&)>& visit);

bool IsHiddenPath(std::string_view path);

}  // namespace shardpack
