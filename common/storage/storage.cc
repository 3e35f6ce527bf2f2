#include "common/storage/storage.h"

#include <algorithm>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/storage/file/file_storage.h"
#include "common/storage/http/http_storage.h"
#include "common/storage/http/hub_remote.h"

namespace shardpack {
namespace {

// Nothing for a location whose names are not percent-encoded.
std::optional<size_t> EndOfEncodedPath(const std::string& location) {
  const std::string scheme = SchemeOf(location);
  if (!IsOneOf(scheme, {"http", "https", "file"})) return std::nullopt;
  return std::min(location.find_first_of("?#"), location.size());
}

absl::StatusOr<std::string> FolderOfFileUrl(std::string_view url) {
  url.remove_prefix(url.find("://") + 3);
  if (url.starts_with("localhost/")) url.remove_prefix(url.find('/'));
  if (!url.starts_with('/'))
    return InvalidArgument("a file URL must be file:///PATH; or give the folder itself");
  return PercentDecode(url.substr(0, url.find_first_of("?#")));
}

}  // namespace

absl::StatusOr<std::unique_ptr<Storage>> OpenStorage(const std::string& location,
                                                     const StorageOptions& options) {
  if (location.empty()) return InvalidArgument("the dataset's location is empty; give its folder or URL");
  if (!(options.timeout_seconds > 0)) return InvalidArgument("the timeout must be more than 0 seconds");
  const std::string url(Trim(location)), scheme = SchemeOf(url);
  if (scheme.empty()) return NewFileStorage(location, options);
  if (scheme == "file") {
    ASSIGN_OR_RETURN(const std::string folder, FolderOfFileUrl(url));
    return NewFileStorage(folder, options);
  }
  if (!IsOneOf(scheme, {"http", "https", "s3", "hf"})) {
    return InvalidArgument(
        "%s:// is not supported; give a folder, or an http://, https://, s3:// or hf:// URL%s", scheme,
        scheme == "gs" ? " (for Google, with the S3 endpoint https://storage.googleapis.com)" : "");
  }
  ASSIGN_OR_RETURN(std::unique_ptr<Remote> remote, (scheme == "s3"   ? NewS3Remote
                                                    : scheme == "hf" ? NewHubRemote
                                                                     : NewWebRemote)(url, options));
  return NewHttpStorage(std::move(remote), options);
}

std::string JoinLocation(const std::string& location, const std::string& name) {
  const std::optional<size_t> end = EndOfEncodedPath(location);
  if (!end) return JoinPath(location, name);
  return JoinPath(location.substr(0, *end), PercentEncode(name)) + location.substr(*end);
}

FolderAndName SplitLocation(const std::string& location) {
  const std::optional<size_t> end = EndOfEncodedPath(location);
  const std::string path = location.substr(0, end.value_or(location.size()));
  const size_t slash = path.rfind('/');
  if (slash == std::string::npos) return {".", location};
  if (!SchemeOf(path).empty() && slash == path.find("://") + 2) return {location, ""};
  const std::string name = path.substr(slash + 1);
  return {path.substr(0, slash + 1) + location.substr(path.size()), end ? PercentDecode(name) : name};
}

absl::StatusOr<std::string> ReadWhole(Storage& storage, const std::string& name, uint64_t max_bytes) {
  // One read is enough for the manifest of about 5,000 shards. A larger file is read again from its
  // start, since two reads might see two versions of it.
  for (uint64_t wanted = kMiB;;) {
    const ReadBuffer buffer = NewReadBuffer(wanted);
    ASSIGN_OR_RETURN(const ReadResult read, storage.Read(name, 0, wanted, buffer, {}, kNoTimeLimit));
    if (read.file_bytes > max_bytes) {
      return Unsupported("%s has %s, over the limit of %s; check the location", storage.Describe(name),
                         FormatSize(read.file_bytes), FormatSize(max_bytes));
    }
    if (read.file_bytes <= wanted) return std::string(buffer.get(), read.bytes);
    wanted = read.file_bytes;
  }
}

}  // namespace shardpack
