#include "reader/setup/open_options.h"

#include "absl/strings/numbers.h"
#include "common/base/text.h"

namespace shardpack {

absl::StatusOr<DatasetOptions> ResolveOpenOptions(const shardread::OpenOptions& options) {
  DatasetOptions resolved{.cache = {options.cache_folder, options.cache_bytes}};
  if (options.log) resolved.log = options.log;

  if (const auto setting = GetEnv("SHARDPACK_CACHE"); setting && options.cache_folder.empty()) {
    const absl::StatusOr<CacheOptions> cache = ParseCacheSetting(*setting);
    RETURN_IF_ERROR(Annotate(cache.status(), "SHARDPACK_CACHE must be FOLDER or FOLDER:SIZE, and "));
    resolved.cache = {cache->folder, options.cache_bytes != 0 ? options.cache_bytes : cache->bytes};
  }

  if (options.timeout_seconds != 0) {
    resolved.storage.timeout_seconds = options.timeout_seconds;
  } else if (const auto text = GetEnv("SHARDPACK_TIMEOUT");
             text && !absl::SimpleAtod(*text, &resolved.storage.timeout_seconds)) {
    return InvalidArgument("SHARDPACK_TIMEOUT is '%s', but must be a number of seconds", Printable(*text));
  }
  return resolved;
}

}  // namespace shardpack
