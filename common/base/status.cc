#include "common/base/status.h"

#include <cerrno>
#include <system_error>

#include "common/base/text.h"

namespace shardpack {
namespace {

const char* Remedy(int error_number) {
  switch (error_number) {
    case ENOENT:
    case ENOTDIR:
    case EISDIR:
      return "check the path";
    case EACCES:
    case EPERM:
    case EROFS:
      return "check its permissions";
    case ENOSPC:
    case EDQUOT:
      return "free some space or use another disk";
    case EFBIG:
      return "use a smaller shard size or raise the limit on file size";
    case EMFILE:
    case ENFILE:
      return "raise the limit on open files (ulimit -n)";
    case ELOOP:
      return "remove the link that points to itself";
    default:
      return "check the disk or mount and try again";
  }
}

}  // namespace

absl::Status SystemError(int error_number, std::string_view action, std::string_view path) {
  const std::string message =
      absl::StrFormat("cannot %s %s: %s; %s", action, Printable(path),
                      std::generic_category().message(error_number), Remedy(error_number));
  return error_number == ENOENT || error_number == ENOTDIR ? NotFound("%s", message) : IoError("%s", message);
}

absl::Status Annotate(const absl::Status& status, std::string_view before, std::string_view after) {
  if (status.ok()) return status;
  return absl::Status(status.code(), absl::StrFormat("%s%s%s", before, status.message(), after));
}

}  // namespace shardpack
