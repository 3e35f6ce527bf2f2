#include "packer/input/local/contents.h"

#include <fcntl.h>

#include "common/base/descriptor.h"
#include "common/base/hash.h"
#include "common/base/text.h"

namespace shardpack {
namespace {

absl::Status CheckSize(uint64_t bytes) {
  if (bytes <= kMaxFileBytes) return absl::OkStatus();
  return Unsupported("it is larger than the limit of %s", FormatSize(kMaxFileBytes));
}

}  // namespace

absl::StatusOr<Contents::FileFacts> Contents::Examine(const File& file) const {
  const Root& root = inventory.roots[file.root];
  if (root.is_archive) return FileFacts{file.bytes, root.stamp};
  const std::string location = inventory.Locate(file);
  struct stat facts {};
  if (stat(location.c_str(), &facts) != 0) return SystemError(errno, "read", location);
  return FileFacts{static_cast<uint64_t>(facts.st_size), StampOf(facts)};
}

absl::StatusOr<Contents::FileFacts> Contents::Read(const File& file, uint64_t order,
                                                   const std::function<char*(uint64_t)>& room) const {
  const std::string location = inventory.Locate(file);
  if (inventory.roots[file.root].is_archive) {
    RETURN_IF_ERROR(CheckSize(file.bytes));
    if (file.position == File::kNotSpilled)
      return IoError("%s belongs to another part of the pack", Printable(location));
    char* out = room(file.bytes);
    if (out == nullptr) return absl::CancelledError();
    if (spill->IsInPlace(file.position, order)) spill->Warm(file.position);
    RETURN_IF_ERROR(spill->Read(file.position, out, file.bytes));
    return Examine(file);
  }
  // Without blocking, in case the name is a pipe's.
  const Descriptor descriptor = Descriptor::Open(location, O_RDONLY | O_NONBLOCK);
  struct stat facts {};
  if (!descriptor || fstat(descriptor.get(), &facts) != 0) return SystemError(errno, "read", location);
  if (!S_ISREG(facts.st_mode)) return Unsupported("it is not a regular file");
  RETURN_IF_ERROR(CheckSize(facts.st_size));
  char* out = room(facts.st_size);
  if (out == nullptr) return absl::CancelledError();
  const int64_t got = descriptor.ReadAt(0, out, facts.st_size);
  if (got < 0) return SystemError(errno, "read", location);
  if (got != facts.st_size)
    return IoError("%s changed while it was read; pack again when it is complete", Printable(location));
  return FileFacts{static_cast<uint64_t>(got), StampOf(facts)};
}

uint64_t FoldStamp(uint64_t so_far, uint64_t stamp) {
  return Hash({reinterpret_cast<const char*>(&stamp), sizeof(stamp)}, so_far);
}

}  // namespace shardpack
