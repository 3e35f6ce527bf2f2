#include "packer/tar/archive_reader.h"

#include <archive.h>
#include <archive_entry.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>

#include <algorithm>
#include <clocale>

#include "common/base/bytes.h"
#include "common/base/descriptor.h"
#include "common/base/stop.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr size_t kBlockBytes = 256 * kKiB;
constexpr int kStopCheckMilliseconds = 50;

// What an archive may expand to, with all those within it. Deflate alone never reaches half of this ratio.
constexpr uint64_t kMaxExpansion = 2100, kFreeBytes = 2'000'000'000;
// Millions of empty members take memory too.
constexpr uint64_t kHeaderBytes = 512;

// libarchive converts names to the thread's locale. A tar's names come through unchanged only in the "C"
// locale, and a zip's UTF-8 names only in a UTF-8 one.
class NameLocale {
 public:
  explicit NameLocale(bool zip) {
    static const locale_t kPlain = newlocale(LC_CTYPE_MASK, "C", nullptr);
    static const locale_t kUtf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
    previous_ = uselocale(zip && kUtf8 != nullptr ? kUtf8 : kPlain);
  }
  ~NameLocale() { uselocale(previous_); }

 private:
  locale_t previous_;
};

ArchiveMember::Kind KindOf(archive_entry* entry) {
  if (archive_entry_hardlink(entry) != nullptr) return ArchiveMember::Kind::kHardLink;
  switch (archive_entry_filetype(entry)) {
    case AE_IFREG:
      return ArchiveMember::Kind::kFile;
    case AE_IFDIR:
      return ArchiveMember::Kind::kFolder;
    case AE_IFLNK:
      return ArchiveMember::Kind::kSymlink;
    default:
      return ArchiveMember::Kind::kOther;
  }
}

}  // namespace

struct ArchiveReader::State {
  std::string shown;
  Descriptor file;
  std::stop_token stop;
  std::optional<uint64_t> file_bytes;
  State* outer = nullptr;
  int nesting = 0;
  Scratch<char> block;
  size_t peeked = 0;  // Bytes in `block` that libarchive has yet to get.
  bool zip = false, lacks_end = false;
  ArchiveMember member;
  uint64_t counted_ahead = 0;                     // Of the member's bytes that are yet to be read.
  uint64_t stored_bytes = 0, expanded_bytes = 0;  // So far. Only the outermost archive counts them.
  std::unique_ptr<archive, int (*)(archive*)> reader{archive_read_new(), archive_read_free};

  const char* error() const {
    const char* text = archive_error_string(reader.get());
    return text != nullptr ? text : "it ends too early";
  }

  absl::Status Failure(std::string_view cause) const {
    RETURN_IF_ERROR(CheckNotStopped(stop));
    // libarchive cannot raise zstd's limit, and only its text tells this failure apart.
    if (cause.find("requires too much memory") != std::string_view::npos) {
      return Unsupported(
          "%s needs a zstd window over the limit of 128 MiB; unpack it first, with zstd -d --long=31", shown);
    }
    const std::string where = member.name.empty() ? "" : " at or after " + Printable(member.name);
    return Damaged("cannot read the archive %s%s: %s; check that it is a complete tar or zip file", shown,
                   where, Printable(cause));
  }

  bool is_piped() const { return outer != nullptr ? outer->is_piped() : !file_bytes; }

  absl::Status CountExpanded(uint64_t bytes) {
    if (outer != nullptr) return outer->CountExpanded(bytes);
    const uint64_t limit = kFreeBytes + kMaxExpansion * file_bytes.value_or(stored_bytes);
    if (bytes <= limit - expanded_bytes) {
      expanded_bytes += bytes;
      return absl::OkStatus();
    }
    return Unsupported(
        "%s expands past the limit of %s times its size plus %s, at or after %s; if that is right, unpack it "
        "and pack the folder",
        shown, FormatCount(kMaxExpansion), FormatSize(kFreeBytes), Printable(member.name));
  }

  ssize_t ReadOwnFile(char* out) const {
    for (pollfd pipe{file.get(), POLLIN}; !stop.stop_requested();) {
      if (!file_bytes && poll(&pipe, 1, kStopCheckMilliseconds) <= 0) continue;
      const ssize_t got = read(file.get(), out, kBlockBytes);
      if (got >= 0 || (errno != EINTR && errno != EAGAIN)) return got;
    }
    errno = ECANCELED;
    return -1;
  }

  la_ssize_t Fill() {
    char* out = block.Reserve(kBlockBytes);
    const la_ssize_t got =
        outer != nullptr ? archive_read_data(outer->reader.get(), out, kBlockBytes) : ReadOwnFile(out);
    stored_bytes += std::max<la_ssize_t>(got, 0);
    if (got >= 0) return got;
    archive_set_error(reader.get(), EIO, "%s", outer != nullptr ? outer->error() : std::strerror(errno));
    return ARCHIVE_FATAL;
  }

  absl::Status Start() {
    if (!reader) throw std::bad_alloc();
    const la_ssize_t got = Fill();
    if (got <= 0) return Failure(got == 0 ? "it is empty" : error());
    peeked = got;
    const std::string_view start(block.data(), peeked);
    zip = start.starts_with("PK\3\4") || start.starts_with("PK\5\6");

    archive* handle = reader.get();
    if (zip) {
      archive_read_support_format_zip(handle);
    } else {
      archive_read_support_format_tar(handle);
      archive_read_support_filter_gzip(handle);
      archive_read_support_filter_bzip2(handle);
      archive_read_support_filter_xz(handle);
      archive_read_support_filter_zstd(handle);
    }
    archive_read_set_callback_data(handle, this);
    archive_read_set_read_callback(handle, [](archive*, void* self, const void** out) -> la_ssize_t {
      State& state = *static_cast<State*>(self);
      *out = state.block.data();
      return state.peeked > 0 ? static_cast<la_ssize_t>(std::exchange(state.peeked, 0)) : state.Fill();
    });
    // Only a zip's directory, at its end, tells links from files.
    if (zip && file_bytes) {
      archive_read_set_seek_callback(handle, [](archive*, void* self, la_int64_t offset, int whence) {
        State& state = *static_cast<State*>(self);
        state.peeked = 0;
        const la_int64_t position = lseek(state.file.get(), offset, whence);
        return position < 0 ? la_int64_t{ARCHIVE_FATAL} : position;
      });
    }
    const NameLocale locale(zip);
    return archive_read_open1(handle) == ARCHIVE_OK ? absl::OkStatus() : Failure(error());
  }
};

ArchiveReader::ArchiveReader(std::unique_ptr<State> state) : state_(std::move(state)) {}
ArchiveReader::ArchiveReader(ArchiveReader&&) noexcept = default;
ArchiveReader::~ArchiveReader() = default;

absl::StatusOr<ArchiveReader> ArchiveReader::Open(const std::string& path, std::stop_token stop) {
  auto state = std::make_unique<State>();
  state->shown = Printable(path);
  state->stop = std::move(stop);
  // Opening a named pipe would otherwise wait for its writer.
  state->file = Descriptor::Open(path, O_RDONLY | O_NONBLOCK);
  struct stat facts {};
  if (!state->file || fstat(state->file.get(), &facts) != 0) return SystemError(errno, "open", path);
  if (S_ISREG(facts.st_mode)) state->file_bytes = facts.st_size;
  posix_fadvise(state->file.get(), 0, 0, POSIX_FADV_SEQUENTIAL);
  RETURN_IF_ERROR(state->Start());
  return ArchiveReader(std::move(state));
}

absl::StatusOr<ArchiveReader> ArchiveReader::OpenNested() {
  auto state = std::make_unique<State>();
  state->shown = state_->shown + ":" + Printable(state_->member.name);
  state->stop = state_->stop;
  state->outer = state_.get();
  state->nesting = state_->nesting + 1;
  if (state->nesting > kMaxNesting) {
    return Unsupported("%s lies within more than %d archives; unpack the outer ones first", state->shown,
                       kMaxNesting);
  }
  RETURN_IF_ERROR(state->Start());
  return ArchiveReader(std::move(state));
}

absl::StatusOr<const ArchiveMember*> ArchiveReader::Next() {
  archive* handle = state_->reader.get();
  const NameLocale locale(state_->zip);
  archive_entry* entry = nullptr;
  const int result = archive_read_next_header(handle, &entry);
  if (result == ARCHIVE_EOF) {
    state_->lacks_end = is_tar() && archive_filter_bytes(handle, 0) == archive_read_header_position(handle);
    return nullptr;
  }
  // A warning is about a name that is not in the locale's encoding, and its bytes are what we want.
  if (result != ARCHIVE_OK && result != ARCHIVE_WARN) return state_->Failure(state_->error());
  const char* name = archive_entry_pathname(entry);
  if (name == nullptr) return state_->Failure("a member's name is not in the encoding that it declares");

  ArchiveMember& member = state_->member;
  member = {.kind = KindOf(entry),
            .name = name,
            .size = static_cast<uint64_t>(std::max<la_int64_t>(archive_entry_size(entry), 0)),
            .sparse = archive_entry_sparse_count(entry) > 0};
  for (const char* target : {archive_entry_symlink(entry), archive_entry_hardlink(entry)}) {
    if (target != nullptr) member.link_target = target;
  }
  if (member.kind == ArchiveMember::Kind::kFile && is_plain_tar() && !member.sparse)
    member.data_offset = archive_filter_bytes(handle, 0);
  // Passing over a member decompresses it too. A pipe's size is not known ahead, so only reading counts
  // there.
  const bool is_free_to_pass = member.sparse || (member.data_offset && state_->outer == nullptr);
  state_->counted_ahead = is_free_to_pass || state_->is_piped() ? 0 : member.size;
  RETURN_IF_ERROR(state_->CountExpanded(kHeaderBytes + member.name.size() + member.link_target.size() +
                                        state_->counted_ahead));
  return &member;
}

absl::StatusOr<size_t> ArchiveReader::Read(char* out, size_t size) {
  size_t done = 0;
  while (done < size) {
    const la_ssize_t got = archive_read_data(state_->reader.get(), out + done, size - done);
    if (got < 0) return state_->Failure(state_->error());
    if (got == 0) break;
    done += got;
  }
  const uint64_t counted = std::min<uint64_t>(done, state_->counted_ahead);
  state_->counted_ahead -= counted;
  RETURN_IF_ERROR(state_->CountExpanded(done - counted));
  return done;
}

absl::StatusOr<std::string> ArchiveReader::ReadAll(uint64_t max_bytes) {
  std::string bytes;
  // Asking for one byte more reaches the member's end, where a zip's checksum is compared.
  const uint64_t declared = state_->member.size + 1;
  while (declared <= max_bytes + 1 && bytes.size() <= max_bytes) {
    const size_t done = bytes.size();
    // A damaged header may promise far more than there is, so memory grows with what comes.
    const uint64_t room = done < declared ? std::min(declared, 8 * done + 4 * kMiB)
                                          : std::min(2 * done + 4 * kKiB, max_bytes + 1);
    bytes.resize(room);
    ASSIGN_OR_RETURN(const size_t got, Read(bytes.data() + done, room - done));
    bytes.resize(done + got);
    if (bytes.size() < room) return bytes;
  }
  return Unsupported("%s:%s is larger than the limit of %s; remove it from the archive", state_->shown,
                     Printable(state_->member.name), FormatSize(max_bytes));
}

bool ArchiveReader::is_tar() const { return !state_->zip; }

bool ArchiveReader::is_plain_tar() const {
  return is_tar() && archive_filter_code(state_->reader.get(), 0) == ARCHIVE_FILTER_NONE;
}

bool ArchiveReader::lacks_end() const { return state_->lacks_end; }

const std::string& ArchiveReader::shown() const { return state_->shown; }

std::optional<std::string_view> ArchiveStem(std::string_view name) {
  const std::string lower = AsciiLower(name);
  for (const std::string_view extension :
       {".tar", ".tar.gz", ".tgz", ".tar.bz2", ".tbz2", ".tar.xz", ".txz", ".tar.zst", ".tzst", ".zip"}) {
    if (lower.size() > extension.size() && lower.ends_with(extension))
      return name.substr(0, name.size() - extension.size());
  }
  return std::nullopt;
}

}  // namespace shardpack
