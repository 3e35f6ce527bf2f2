// Lists folders, leaving out what is hidden.
#pragma once

#include <functional>
#include <string>
#include <vector>

#include "common/base/log.h"
#include "common/base/status.h"

namespace shardpack {

// Names in the order of Python's sorted(). Links count as what they point to, and a broken one as a file.
struct Listing {
  std::vector<std::string> folders, files;
  uint64_t hidden = 0;
};

absl::StatusOr<Listing> ListFolder(const std::string& path);

// Calls `visit` with the listing of root/folder and of every folder below, and its path relative to
// `root`. A link back to a folder that it lies in is not followed.
absl::Status WalkFolder(const std::string& root, const std::string& folder, const Log& log,
                        const std::function<void(const std::string&, const Listing&)>& visit);

// Whether a name says that the file is an image. What it really is comes from its content.
bool HasImageExtension(std::string_view name);

}  // namespace shardpack
