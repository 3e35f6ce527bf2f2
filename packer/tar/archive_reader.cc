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
#include "common/base/text_file.h"
#include "common/base/units.h"
#include "packer/tar/byte_stream.h"
#include "packer/tar/tar_blocks.h"
#include "packer/tar/tar_padding.h"
#include "packer/tar/zip_end.h"

namespace shardpack {
namespace {

constexpr size_t kBlockBytes = 256 * kKiB;
constexpr int kStopCheckMilliseconds = 50;

// What an archive may expand to, with all those within it. Deflate alone never reaches half of this ratio.
constexpr uint64_t kMaxExpansion = 2100, kFreeBytes = 2'000'000'000;
// Millions of empty members take memory too.
constexpr uint64_t kBytesPerMember = 512;

// What is kept of a zip that cannot be read twice: some bytes before its directory, and then up to a limit.
constexpr size_t kZipTailBytes = 96 * kKiB, kDirectoryBytes = 64 * kMiB, kDirectoryBytesPerMember = kKiB;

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
  // The archive's bytes as they are stored, in its file or in the outer archive.
  class Stored final : public ByteStream {
   public:
    explicit Stored(State& state) : state_(state) {}

   private:
    absl::StatusOr<std::string_view> Produce() override {
      char* out = block_.Reserve(kBlockBytes);
      const absl::StatusOr<size_t> got =
          state_.outer != nullptr ? state_.outer->Read(out, kBlockBytes) : state_.ReadOwnFile(out);
      if (!got.ok()) return state_.fault = got.status();
      state_.stored_bytes += *got;
      return std::string_view(out, *got);
    }

    State& state_;
    Scratch<char> block_;
  };

  std::string shown;
  Descriptor file;
  std::stop_token stop;
  Log log;
  std::string encoding;
  std::optional<uint64_t> file_bytes;
  State* outer = nullptr;
  int nesting = 0;
  std::unique_ptr<ByteStream> stream;  // Of the zip, or of the plain tar.
  absl::Status fault;                  // A failure under libarchive that has its whole message already.
  bool zip = false, between_members = false, has_default_names = false;
  std::string zip_tail;
  ZipEndCheck zip_end;
  uint64_t tar_start = 0;  // Of the present one among joined tars.
  bool follows_join = false;
  ArchiveMember member;
  uint64_t members = 0;
  uint64_t counted_ahead = 0;                     // Of the member's bytes that are yet to be read.
  uint64_t stored_bytes = 0, expanded_bytes = 0;  // So far. Only the outermost archive counts them.
  std::unique_ptr<archive, int (*)(archive*)> reader{archive_read_new(), archive_read_free};

  absl::Status Failure() const { return Failure(CauseOf(reader.get())); }

  // A failure of the stream takes the place of `cause`.
  absl::Status Failure(std::string_view cause) const {
    RETURN_IF_ERROR(CheckNotStopped(stop));
    RETURN_IF_ERROR(fault);
    if (const absl::Status& status = stream->status(); !status.ok()) {
      if (!Damaged.Matches(status)) return status;
      cause = {status.message().data(), status.message().size()};
    }
    // Only libarchive's text tells these failures apart.
    const auto mentions = [&](std::string_view text) { return cause.find(text) != std::string_view::npos; };
    if (mentions("requires too much memory")) {
      return Unsupported(
          "%s needs a zstd window over the limit of 128 MiB; unpack it first, with zstd -d --long=31", shown);
    }
    if (mentions("Allocation error")) throw std::bad_alloc();
    if (mentions("ZIP compression method") || mentions("ncrypted") || mentions("assphrase")) {
      return Unsupported("cannot read %s:%s (%s); unpack the zip with unzip or 7z, and pack the folder",
                         shown, Printable(member.name), Printable(cause));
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

  absl::StatusOr<size_t> ReadOwnFile(char* out) const {
    for (pollfd pipe{file.get(), POLLIN};;) {
      RETURN_IF_ERROR(CheckNotStopped(stop));
      if (!file_bytes && poll(&pipe, 1, kStopCheckMilliseconds) <= 0) continue;
      const ssize_t got = read(file.get(), out, kBlockBytes);
      if (got >= 0) return got;
      if (errno != EINTR && errno != EAGAIN) return SystemError(errno, "read", shown);
    }
  }

  absl::StatusOr<size_t> Read(char* out, size_t size) {
    size_t done = 0;
    while (done < size) {
      const la_ssize_t got = archive_read_data(reader.get(), out + done, size - done);
      if (got < 0) return Failure();
      if (got == 0) break;
      done += got;
    }
    const uint64_t counted = std::min<uint64_t>(done, counted_ahead);
    counted_ahead -= counted;
    RETURN_IF_ERROR(CountExpanded(done - counted));
    return done;
  }

  // libarchive's read callback.
  la_ssize_t Feed(const void** out) {
    const la_ssize_t got = stream->Feed(reader.get(), out);
    if (got <= 0) return got;
    if (zip && !file_bytes) {
      zip_tail.erase(0, zip_tail.size() - std::min(zip_tail.size(), kZipTailBytes));
      zip_tail.append(static_cast<const char*>(*out), got);
    }
    // The zeros after a tar's end belong to no member, but they too take time to unpack.
    if (between_members && stream->last_zeros() >= static_cast<uint64_t>(got)) fault = CountExpanded(got);
    return fault.ok() ? got : ARCHIVE_FATAL;
  }

  absl::Status Start() {
    if (!reader) throw std::bad_alloc();
    stream = std::make_unique<Stored>(*this);
    const std::string_view start = stream->Peek(4);
    if (start.empty()) return Failure("it is empty");
    if (start.starts_with("\x04\x22\x4D\x18"))
      return Unsupported("%s is compressed with lz4; unpack it first, with lz4 -d", shown);
    zip = start.starts_with("PK\3\4") || start.starts_with("PK\5\6");

    const NameLocale locale(zip);
    archive* handle = reader.get();
    if (zip) {
      archive_read_support_format_zip(handle);
      if (!encoding.empty()) archive_read_set_format_option(handle, "zip", "hdrcharset", encoding.c_str());
      zip_tail.reserve(kZipTailBytes + 2 * kBlockBytes);  // So that the callback cannot throw.
    } else {
      stream = Decompress(std::move(stream));
      archive_read_support_format_tar(handle);
      archive_read_set_format_option(handle, "tar", "read_concatenated_archives", "1");
    }
    archive_read_set_callback_data(handle, this);
    archive_read_set_read_callback(
        handle, [](archive*, void* self, const void** out) { return static_cast<State*>(self)->Feed(out); });
    // Only a zip's directory, at its end, tells links from files.
    if (zip && file_bytes) {
      stream = std::make_unique<Stored>(*this);  // Without the bytes that were peeked at.
      lseek(file.get(), 0, SEEK_SET);
      archive_read_set_seek_callback(handle, [](archive*, void* self, la_int64_t offset, int whence) {
        const la_int64_t position = lseek(static_cast<State*>(self)->file.get(), offset, whence);
        return position < 0 ? la_int64_t{ARCHIVE_FATAL} : position;
      });
    }
    return archive_read_open1(handle) == ARCHIVE_OK ? absl::OkStatus() : Failure();
  }

  // Null at the archive's end, once that has been checked.
  absl::StatusOr<archive_entry*> NextEntry() {
    archive* handle = reader.get();
    if (!zip && members > 0) {
      if (archive_read_data_skip(handle) != ARCHIVE_OK) return Failure();
      stream->MeasureZerosAt(archive_filter_bytes(handle, 0));
    }
    archive_entry* entry = nullptr;
    between_members = !zip;
    const int result = archive_read_next_header(handle, &entry);
    between_members = false;
    // A warning is about a name that is not in the locale's encoding, and its bytes are what we want.
    if (result == ARCHIVE_OK || result == ARCHIVE_WARN) {
      ++members;
      if (!zip) RETURN_IF_ERROR(CheckZerosBeforeHeader());
      return entry;
    }
    RETURN_IF_ERROR(fault);
    RETURN_IF_ERROR(!zip ? FinishTar(result) : result == ARCHIVE_EOF ? FinishZip() : Failure());
    return nullptr;
  }

  // libarchive passes over any zeros between members, but only the end of a joined tar explains them.
  absl::Status CheckZerosBeforeHeader() {
    const uint64_t end = archive_read_header_position(reader.get());
    const uint64_t zeros = (stream->zeros_end().value_or(end) - end) / kTarBlockBytes * kTarBlockBytes;
    follows_join = zeros > 0;
    if (!follows_join) return absl::OkStatus();
    if (!IsTarPadding(end - tar_start, zeros)) {
      return Damaged(
          "%s has %d zeros at byte %d that are not a tar's padding, so members may be lost; fetch it again "
          "or, "
          "if it is whole, unpack it with tar -xif and pack the folder",
          shown, zeros, end);
    }
    tar_start = end + zeros;
    if (log) log(absl::StrFormat("%s goes on with a joined tar at byte %d", shown, tar_start));
    return absl::OkStatus();
  }

  // More zeros than a writer adds are harmless, unless they stand in for the rest of an unfinished download.
  absl::Status CheckLastZeros(uint64_t end) const {
    const uint64_t zeros = stream->position() - end, first_zero = stream->position() - stream->last_zeros();
    if (IsTarPadding(end - tar_start, zeros) || zeros < 2 * kTarBlockBytes) return absl::OkStatus();
    const uint64_t data_end = end - (kTarBlockBytes - member.size % kTarBlockBytes) % kTarBlockBytes;
    if (!member.sparse &&
        HasZeroedEnd(member.name, data_end - std::min(data_end, first_zero), stream->byte_before_zeros())) {
      return Damaged(
          "%s has only zeros from byte %d, within %s, as an unfinished download has; fetch it again", shown,
          first_zero, Printable(member.name));
    }
    if (log) {
      log(
          absl::StrFormat("warning: %s has only zeros from byte %d, more than a tar's padding; if it is an "
                          "unfinished download, "
                          "members are missing",
                          shown, first_zero));
    }
    return absl::OkStatus();
  }

  // Only zeros may follow the last member. libarchive fails if they end within a block, which is harmless.
  absl::Status FinishTar(int result) {
    const uint64_t end = archive_read_header_position(reader.get());
    if (!stream->IsZeroFrom(end))
      return result == ARCHIVE_FATAL ? Failure()
                                     : Failure("what follows is neither a member nor another tar");
    if (stream->position() >= end + kTarBlockBytes) return CheckLastZeros(end);
    return Damaged(
        "%s ends without a tar's closing blocks, so it may be cut short; fetch it again or, if it is whole, "
        "%s",
        shown,
        file_bytes && !stream->is_decompressed() ? "add them with: truncate -s +1024 " + shown
                                                 : "unpack it with tar -xf and pack the folder");
  }

  // The format's default is CP437, but Linux and macOS write UTF-8 without declaring it.
  void DecodeZipName(std::string& name) {
    if (IsUtf8(name)) return;
    name = ConvertToUtf8(name, "CP437").value_or(name);
    if (!log || std::exchange(has_default_names, true)) return;
    log(absl::StrFormat(
        "warning: %s does not say how its names are encoded, so they are read as CP437, as in %s; if that "
        "is garbled, name their encoding with --encoding",
        shown, Printable(name)));
  }

  absl::Status CheckZipFile() {
    return zip_end.Run(*file_bytes, [&](uint64_t offset, uint64_t size) -> absl::StatusOr<std::string> {
      RETURN_IF_ERROR(CheckNotStopped(stop));
      std::string bytes(size, '\0');
      if (file.ReadAt(offset, bytes.data(), size) < 0) return fault = SystemError(errno, "read", shown);
      return bytes;
    });
  }

  // libarchive has stopped at the start of the directory.
  absl::Status CheckZipStream() {
    while (zip_tail.size() < kDirectoryBytes + members * kDirectoryBytesPerMember) {
      const std::string_view block = stream->Next();
      if (block.empty()) break;
      zip_tail += block;
    }
    const uint64_t end = stream->position(), start = end - zip_tail.size();
    if (!stream->IsZeroFrom(end)) return Damaged("other data follows its directory");
    return zip_end.Run(end, [&](uint64_t offset, uint64_t size) -> absl::StatusOr<std::string> {
      if (offset < start) return Damaged("it does not end in a zip's directory");
      return zip_tail.substr(offset - start, size);
    });
  }

  absl::Status FinishZip() {
    const absl::Status status = file_bytes ? CheckZipFile() : CheckZipStream();
    member.name.clear();  // The fault is not the last member's.
    return status.ok() ? status : Failure(Message(status));
  }
};

ArchiveReader::ArchiveReader(std::unique_ptr<State> state) : state_(std::move(state)) {}
ArchiveReader::ArchiveReader(ArchiveReader&&) noexcept = default;
ArchiveReader::~ArchiveReader() = default;

absl::StatusOr<ArchiveReader> ArchiveReader::Open(const std::string& path, std::stop_token stop, Log log,
                                                  std::string encoding) {
  auto state = std::make_unique<State>();
  state->shown = Printable(path);
  state->stop = std::move(stop);
  state->log = std::move(log);
  state->encoding = std::move(encoding);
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
  state->log = state_->log;
  state->encoding = state_->encoding;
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
  ASSIGN_OR_RETURN(archive_entry* const entry, state_->NextEntry());
  if (entry == nullptr) return nullptr;
  const char* name = archive_entry_pathname(entry);
  if (name == nullptr)
    return state_->Failure("a member's name is not in the encoding that is declared for it");

  ArchiveMember& member = state_->member;
  member = {.kind = KindOf(entry),
            .name = name,
            .size = static_cast<uint64_t>(std::max<la_int64_t>(archive_entry_size(entry), 0)),
            .sparse = archive_entry_sparse_count(entry) > 0,
            .follows_join = state_->follows_join};
  for (const char* target : {archive_entry_symlink(entry), archive_entry_hardlink(entry)}) {
    if (target != nullptr) member.link_target = target;
  }
  if (state_->zip) {
    state_->zip_end.AddMember(member.name, !state_->encoding.empty());
    state_->DecodeZipName(member.name);
    state_->DecodeZipName(member.link_target);
  }
  if (member.kind == ArchiveMember::Kind::kFile && is_plain_tar() && !member.sparse)
    member.data_offset = archive_filter_bytes(handle, 0);
  // Passing over a member decompresses it too. A pipe's size is not known ahead, so only reading counts
  // there.
  const bool is_free_to_pass = member.sparse || (member.data_offset && state_->outer == nullptr);
  state_->counted_ahead = is_free_to_pass || state_->is_piped() ? 0 : member.size;
  RETURN_IF_ERROR(state_->CountExpanded(kBytesPerMember + member.name.size() + member.link_target.size() +
                                        state_->counted_ahead));
  return &member;
}

absl::StatusOr<size_t> ArchiveReader::Read(char* out, size_t size) { return state_->Read(out, size); }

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

bool ArchiveReader::is_plain_tar() const { return is_tar() && !state_->stream->is_decompressed(); }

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
