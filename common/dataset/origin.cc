#include "common/dataset/origin.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <filesystem>
#include <map>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/wait_notice.h"
#include "common/storage/http/hub_remote.h"
#include "common/storage/http/url.h"
#include "common/storage/retry.h"
#include "common/storage/unsent.h"

namespace shardpack {
namespace {

// How often the same wrong reply must come to count as damage. Two would not do for a server, whose wrong
// replies are often alike, as a login page is. If it spoils one in five, it spoils twelve once in 2e8.
constexpr int kSameRemoteReplies = 12, kSameLocalReplies = 3;
// These follow each other within moments.
constexpr int kQuickFetches = 2 * kSameRemoteReplies;
// A server's faults also come in spells, as while it is redeployed, so one must last to be believed.
constexpr double kLongestSpellSeconds = 10, kTimeoutsPerSpell = 1.0 / 30;
constexpr size_t kMaxKnownDamage = 1 << 16;

double QuickWaitSeconds(int fetches) {
  return fetches < kSameLocalReplies ? 0 : std::min(0.25, std::ldexp(0.001, fetches));
}

// A reply of another size than the last is a Mismatch, and one in a strange encoding is Unsupported.
bool MayBeWrongReply(const absl::Status& fault) {
  return (IsBadSample(fault) || Mismatch.Matches(fault)) && !IsUnsent(fault);
}

std::string AbsoluteLocation(const std::string& location) {
  std::error_code error;
  const std::string path = std::filesystem::absolute(location, error);
  return error || !SchemeOf(Trim(location)).empty() ? location : path;
}

bool IsRemoteLocation(const std::string& location) {
  const std::string scheme = SchemeOf(Trim(location));
  return !scheme.empty() && scheme != "file";
}

// What has happened to a dataset, or nothing if the shards that it had are all still there.
std::optional<std::string> DescribeChange(const Manifest& before, const Manifest& now, bool columns_matter) {
  const size_t shards = before.shards.size();
  if (now.shards.size() < shards || now.PackedFingerprint(shards) != before.PackedFingerprint(shards))
    return "was replaced";
  std::optional<std::string> change;
  for (size_t i = 0; i < shards; ++i) {
    const ShardInfo &was = before.shards[i], &is = now.shards[i];
    if (is.removed != was.removed) return "had samples removed ('shardpack remove')";
    if (is.hash != was.hash) change = "had samples relabelled ('shardpack relabel')";
    if (change) continue;
    if (is.index_folder != was.index_folder) {
      change = "had a correction finished";
    } else if (is.name != was.name || is.index_hash != was.index_hash) {
      change = "was replaced";
    } else if (columns_matter && is.columns_hash != was.columns_hash) {
      change = "had its columns changed ('shardpack annotate' or 'split')";
    }
  }
  return change;
}

// Unlike ReadWhole, this can be stopped.
absl::StatusOr<Manifest> FetchManifest(Origin::Attempt attempt) {
  ASSIGN_OR_RETURN(const ReadResult start, attempt.Read(0, 1, NewReadBuffer(1)));
  const uint64_t size = std::clamp<uint64_t>(start.file_bytes, 1, kMaxManifestBytes);
  const ReadBuffer text = NewReadBuffer(size);
  ASSIGN_OR_RETURN(const ReadResult read, attempt.Read(0, size, text));
  return ParseManifest({text.get(), read.bytes});
}

}  // namespace

Origin::Attempt::Attempt(Storage& storage, const std::string& name, const ReadContext& context)
    : storage_(storage), name_(name), context_(context), digest_(Hash(name)) {}

absl::StatusOr<ReadResult> Origin::Attempt::Read(uint64_t offset, uint64_t size, const ReadBuffer& out) {
  absl::StatusOr<ReadResult> read =
      storage_.Read(name_, offset, size, out, context_.stop, context_.most_seconds);
  if (!read.ok()) {
    Note(Message(read.status()));
    return read;
  }
  file_bytes_ = read->file_bytes;
  digest_ = Hash("", digest_ + read->file_bytes);
  if (context_.traffic != nullptr) {
    context_.traffic->origin_bytes += read->bytes;
    ++context_.traffic->origin_requests;
  }
  return read;
}

absl::StatusOr<std::string> Origin::Attempt::ReadExactly(uint64_t offset, uint64_t size,
                                                         uint64_t file_bytes) {
  if (file_bytes == 0) return Damaged("the manifest gives it %d bytes", file_bytes);
  const ReadBuffer buffer = NewReadBuffer(size);
  ASSIGN_OR_RETURN(const ReadResult read, Read(offset, size, buffer));
  if (read.file_bytes != file_bytes || read.bytes != size)
    return Damaged("the file ends at byte %d, but the manifest gives it %d bytes", read.file_bytes,
                   file_bytes);
  Note({buffer.get(), size});
  return std::string(buffer.get(), size);
}

absl::StatusOr<std::string> Origin::Attempt::ReadAll(uint64_t max_bytes) {
  absl::StatusOr<std::string> text = ReadWhole(storage_, name_, max_bytes);
  if (text.ok()) Note(*text);
  return text;
}

void Origin::Attempt::Note(std::string_view bytes) { digest_ = Hash(bytes, digest_); }

absl::StatusOr<std::unique_ptr<Origin>> Origin::Open(const std::string& given, DatasetOptions options) {
  ASSIGN_OR_RETURN(const std::string location, PinRevision(given, options.storage));
  ASSIGN_OR_RETURN(std::unique_ptr<Storage> storage, OpenStorage(location, options.storage));
  return std::unique_ptr<Origin>(new Origin(location, std::move(options), std::move(storage)));
}

Origin::Origin(std::string location, DatasetOptions options, std::unique_ptr<Storage> storage)
    : location_(std::move(location)),
      absolute_location_(AbsoluteLocation(location_)),
      options_(std::move(options)),
      is_remote_(IsRemoteLocation(location_)),
      first_storage_(std::move(storage)),
      storage_(first_storage_) {}

// As the user wrote it, unless the process has changed its working folder since.
std::string Origin::Location() const {
  return AbsoluteLocation(location_) == absolute_location_ ? location_ : absolute_location_;
}

absl::Status Origin::Fetch(const std::string& name, std::optional<uint64_t> file_bytes,
                           const ReadContext& context,
                           const std::function<absl::Status(Attempt&)>& read_and_check) {
  const int enough = is_remote_ ? kSameRemoteReplies : kSameLocalReplies;
  const double timeout = std::min(options_.storage.timeout_seconds, context.most_seconds);
  Retry retry(timeout, context.stop);
  const auto may_be_a_spell = [&] {
    return is_remote_ && manifest_ != nullptr && !IsKnownDamage(Hash(name)) &&
           retry.seconds_used() < std::min(kLongestSpellSeconds, timeout * kTimeoutsPerSpell);
  };
  std::shared_ptr<Storage> fresh;
  std::map<uint64_t, int> times_seen;
  std::optional<uint64_t> last_digest;
  absl::Status first_fault;
  std::optional<WaitNotice> notice;
  for (int fetches = 1;; ++fetches) {
    const std::shared_ptr<Storage> used = fresh ? fresh : Current();
    Attempt attempt(*used, name, context);
    absl::Status fault = read_and_check(attempt);
    if (fault.ok() && fetches > 1) NoteMended(name, fresh);
    // A new storage soon gives up on a server that is down, which the usual one waits for.
    if (IoError.Matches(fault) && std::exchange(fresh, nullptr)) continue;
    if (NotFound.Matches(fault) && !name.ends_with(".seek") && may_be_a_spell() && retry.Backoff(fault).ok())
      continue;
    if (!MayBeWrongReply(fault) || IsKnownDamage(attempt.digest_)) return fault;
    if (!notice) {
      first_fault = fault;
      notice.emplace(options_.log, [&] { return "sound bytes of " + storage().Describe(name); });
    }

    int& times = ++times_seen[attempt.digest_];
    if (times >= enough && !may_be_a_spell()) {
      // The file changed its size while in use, and has stayed so.
      if (Mismatch.Matches(first_fault) && file_bytes && attempt.file_bytes_ != file_bytes)
        return first_fault;
      if (Damaged.Matches(fault)) {
        NoteDamage(attempt.digest_);
        NoteDamage(Hash(name));
      }
      return fault;
    }
    // Counting goes on only past a sound manifest. A server that spoils that too is wrong about everything.
    if (times == (enough + 1) / 2 && manifest_ != nullptr) {
      absl::Status doubt = CheckManifest(name, context);
      if (!doubt.ok() && !(is_remote_ && IoError.Matches(doubt))) return doubt;
      if (doubt.ok()) {
        retry.NoteProgress();
      } else {
        --times;
      }
    }
    // A storage keeps connections, open files, sizes and even whole files, so it may be repeating itself.
    if (std::exchange(last_digest, attempt.digest_) == attempt.digest_) {
      ASSIGN_OR_RETURN(fresh, OpenStorage(Location(), options_.storage));
      last_digest.reset();
    }

    if (fetches < kQuickFetches && (!is_remote_ || retry.seconds_left() > 0)) {
      if (!SleepFor(QuickWaitSeconds(fetches), context.stop)) return absl::CancelledError();
      continue;
    }
    RETURN_IF_ERROR(
        retry.Backoff(IoError("wrong bytes keep coming for %s; check the %s", storage().Describe(name),
                              is_remote_ ? "server and any proxy" : "disk or mount")));
  }
}

absl::Status Origin::OrReplaced(const std::string& name, absl::Status fault, const ReadContext& context) {
  if (!NotFound.Matches(fault)) return fault;
  absl::Status doubt = CheckManifest(name, context);
  if (!Mismatch.Matches(doubt)) return fault;
  return Annotate(doubt, "", " (" + Message(fault) + ")");
}

absl::Status Origin::CheckManifest(const std::string& file, const ReadContext& context) const {
  ASSIGN_OR_RETURN(const std::unique_ptr<Storage> fresh, OpenStorage(Location(), options_.storage));
  const std::string name(kManifestName);
  const absl::StatusOr<Manifest> now = FetchManifest({*fresh, name, context});
  const std::optional<std::string> change =
      now.ok() ? DescribeChange(*manifest_, *now, IsColumnsName(file)) : "was removed or replaced";
  if (!change) return absl::OkStatus();
  if (Timeout.Matches(now.status())) return now.status();
  // A packer removes the old manifest first, and a copying tool may be halfway through the new one.
  // A server may merely be having a bad moment.
  const bool is_gone = !is_remote_ && (NotFound.Matches(now.status()) || IsBadSample(now.status()));
  if (!now.ok() && !is_gone) return IoError("%s", now.status().message());
  return Mismatch("%s %s while in use; open the dataset again%s", storage().Describe(""), *change,
                  change->starts_with("was") ? ", and publish new versions under new names" : "");
}

std::shared_ptr<Storage> Origin::Current() {
  const std::lock_guard lock(mutex_);
  return storage_;
}

void Origin::NoteMended(const std::string& name, std::shared_ptr<Storage> storage) {
  std::unique_lock lock(mutex_);
  if (storage) storage_.swap(storage);
  const uint64_t count = ++mended_;
  lock.unlock();
  if (!std::has_single_bit(count)) return;
  options_.log(absl::StrFormat("wrong bytes came for %s, but it was sound when fetched again (%s so far)",
                               first_storage_->Describe(name), Quantity(count, "such read")));
}

bool Origin::IsKnownDamage(uint64_t digest) {
  const std::lock_guard lock(mutex_);
  return known_damage_.contains(digest);
}

void Origin::NoteDamage(uint64_t digest) {
  const std::lock_guard lock(mutex_);
  if (known_damage_.size() == kMaxKnownDamage) known_damage_.clear();
  known_damage_.insert(digest);
}

}  // namespace shardpack
