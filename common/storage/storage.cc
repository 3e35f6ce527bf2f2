#include "common/storage/storage.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/storage/file_storage.h"

namespace shardpack {

absl::StatusOr<std::unique_ptr<Storage>> OpenStorage(const std::string& location,
                                                     const StorageOptions& options) {
  if (location.empty()) return InvalidArgument("the dataset's location is empty; give its folder or URL");
  if (!(options.timeout_seconds > 0)) return InvalidArgument("the timeout must be more than 0 seconds");
  return NewFileStorage(location, options);
}

absl::StatusOr<std::string> ReadWhole(Storage& storage, const std::string& name, uint64_t max_bytes) {
  std::string bytes;
  // One read is enough for the manifest of about 5,000 shards.
  for (uint64_t wanted = kMiB; wanted > 0;) {
    const ReadBuffer buffer = NewReadBuffer(wanted);
    ASSIGN_OR_RETURN(const ReadResult read, storage.Read(name, bytes.size(), wanted, buffer, {}));
    if (read.file_bytes > max_bytes) {
      return Unsupported("%s has %s, over the limit of %s; check the location", storage.Describe(name),
                         FormatSize(read.file_bytes), FormatSize(max_bytes));
    }
    bytes.append(buffer.get(), read.bytes);
    wanted = read.bytes == wanted && read.file_bytes > bytes.size() ? read.file_bytes - bytes.size() : 0;
  }
  return bytes;
}

}  // namespace shardpack
