// Reads tar (plain or compressed) and zip archives, front to back. Tars that were joined are read as one.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <stop_token>
#include <string>
#include <string_view>

#include "common/base/log.h"
#include "common/base/status.h"

namespace shardpack {

struct ArchiveMember {
  enum class Kind { kFile, kFolder, kHardLink, kSymlink, kOther };

  Kind kind = Kind::kFile;
  std::string name;           // The bytes in a tar, whatever the locale. Of a zip, UTF-8.
  std::string link_target;    // Of either kind of link.
  uint64_t size = 0;          // A zip from a pipe may give 0 here, and the size only after the data.
  bool sparse = false;        // Its holes are not stored, so its bytes must come from Read.
  bool follows_join = false;  // It is the first of a tar that was joined to the one before.
  // Where its bytes lie in a plain tar. Not set for a sparse member.
  std::optional<uint64_t> data_offset;
};

// Failures name the archive, the cause and the remedy.
class ArchiveReader {
 public:
  static constexpr int kMaxNesting = 3;

  // `path` may name a pipe. Once `stop` is requested, reads fail, even one that is waiting for the pipe.
  // `log` is told of joins and of doubtful zeros, here and in nested archives.
  // `encoding` is that of the names in zips that do not declare theirs.
  static absl::StatusOr<ArchiveReader> Open(const std::string& path, std::stop_token stop = {}, Log log = {},
                                            std::string encoding = "");
  // Reads the current member as an archive. Destroy the result before using this reader again.
  absl::StatusOr<ArchiveReader> OpenNested();

  ArchiveReader(ArchiveReader&&) noexcept;
  ~ArchiveReader();

  // The next member of any kind, valid until the next call; null at the end. The checksums of a
  // compressed tar are certain to be right only once that is reached. Those of a zip are checked as each
  // member is read to its end.
  absl::StatusOr<const ArchiveMember*> Next();
  // The current member's next bytes. Gives fewer than `size` only at the member's end.
  absl::StatusOr<size_t> Read(char* out, size_t size);
  // The rest of the current member; Unsupported if that is over `max_bytes`.
  absl::StatusOr<std::string> ReadAll(uint64_t max_bytes);

  // Known after the first Next.
  bool is_tar() const;
  bool is_plain_tar() const;
  // For messages: "outer.tar" or "outer.tar:inner.tar", made printable.
  const std::string& shown() const;

 private:
  struct State;
  explicit ArchiveReader(std::unique_ptr<State> state);

  std::unique_ptr<State> state_;
};

// The name without an extension such as .tar, .tar.gz or .zip; nothing if it has none of them.
std::optional<std::string_view> ArchiveStem(std::string_view name);

}  // namespace shardpack
