#include "common/base/descriptor.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {

Descriptor Descriptor::Open(const std::string& path, int flags) {
  return Descriptor(TEMP_FAILURE_RETRY(open(path.c_str(), flags | O_CLOEXEC, 0666)));
}

int64_t Descriptor::ReadAt(uint64_t offset, char* out, size_t size) const {
  size_t done = 0;
  while (done < size) {
    const ssize_t got = TEMP_FAILURE_RETRY(pread(fd_, out + done, size - done, offset + done));
    if (got < 0) return -1;
    if (got == 0) break;
    done += got;
  }
  return done;
}

bool Descriptor::WriteAt(uint64_t offset, std::string_view bytes) const {
  while (!bytes.empty()) {
    const ssize_t put = TEMP_FAILURE_RETRY(pwrite(fd_, bytes.data(), bytes.size(), offset));
    if (put < 0) return false;
    bytes.remove_prefix(put);
    offset += put;
  }
  return true;
}

absl::StatusOr<std::string> ReadFile(const std::string& path, uint64_t max_bytes) {
  const Descriptor file = Descriptor::Open(path, O_RDONLY);
  if (!file) return SystemError(errno, "open", path);
  // A pipe has no size, and a file may grow.
  struct stat facts {};
  const uint64_t size = fstat(file.get(), &facts) == 0 && S_ISREG(facts.st_mode) ? facts.st_size : 0;
  std::string bytes;
  if (size <= max_bytes) bytes.reserve(size);
  for (char chunk[16384]; std::max<uint64_t>(size, bytes.size()) <= max_bytes;) {
    const ssize_t got = TEMP_FAILURE_RETRY(read(file.get(), chunk, sizeof(chunk)));
    if (got < 0) return SystemError(errno, "read", path);
    if (got == 0) return bytes;
    bytes.append(chunk, got);
  }
  return Unsupported("%s is larger than the limit of %s; check the path", Printable(path),
                     FormatSize(max_bytes));
}

}  // namespace shardpack
