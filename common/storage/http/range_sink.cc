#include "common/storage/http/range_sink.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

// Upload tools leave the last two on objects whose bytes they did not change.
bool LeavesBytesAlone(const std::string& encoding) {
  return IsOneOf(encoding, {"", "identity", "aws-chunked", "utf-8"});
}

std::string Quoted(const std::string& header) { return "'" + Printable(header.substr(0, 80)) + "'"; }

constexpr uint64_t kLargestPageBytes = 4 * kMiB;

// No file of a dataset starts with markup. The Content-Type proves nothing, as servers guess it.
bool IsWebPage(std::string_view start) {
  start = start.substr(0, 512);
  if (start.starts_with("\xEF\xBB\xBF")) start.remove_prefix(3);
  return Trim(start).starts_with('<') && start.find('\0') == start.npos;
}

}  // namespace

std::optional<ContentRange> ParseContentRange(std::string_view text) {
  constexpr std::string_view kUnit = "bytes ";
  if (AsciiLower(text.substr(0, kUnit.size())) != kUnit) return std::nullopt;
  text.remove_prefix(kUnit.size());
  const size_t dash = text.find('-'), slash = text.find('/');
  if (slash == text.npos || dash > slash) return std::nullopt;
  const auto first = ParseInteger<uint64_t>(text.substr(0, dash));
  const auto last = ParseInteger<uint64_t>(text.substr(dash + 1, slash - dash - 1));
  const auto total = ParseInteger<uint64_t>(text.substr(slash + 1));
  if (!first || !last || !total || *first > *last || *last >= *total) return std::nullopt;
  return ContentRange{*first, *last, *total};
}

RangeSink::RangeSink(uint64_t offset, uint64_t size, char* out, std::optional<uint64_t> file_bytes,
                     uint64_t most_whole_bytes)
    : offset_(offset),
      size_(size),
      most_whole_bytes_(most_whole_bytes),
      out_(out),
      known_bytes_(file_bytes),
      file_bytes_(file_bytes) {}

uint64_t RangeSink::last() const { return offset_ + size_ - 1; }

bool RangeSink::Begin(const HttpReply& reply) {
  early_verdict_.reset();
  fault_ = Check(reply);
  may_be_page_ = reply.status == 200 &&
                 ParseInteger<uint64_t>(reply.Header("content-length")).value_or(0) <= kLargestPageBytes;
  return may_be_page_ || (fault_.ok() && !early_verdict_);
}

void RangeSink::Restart() {
  filled_ = 0;
  file_bytes_ = known_bytes_;
}

absl::Status RangeSink::Check(const HttpReply& reply) {
  if (const std::string encoding = reply.Header("content-encoding");
      !LeavesBytesAlone(AsciiLower(encoding))) {
    return Unsupported(
        "the server sends it with the Content-Encoding %s; turn off compression for the dataset, or upload "
        "it without that header",
        Quoted(encoding));
  }
  const std::optional<uint64_t> length = ParseInteger<uint64_t>(reply.Header("content-length"));
  if (reply.status == 206) {
    const std::optional<ContentRange> range = ParseContentRange(reply.Header("content-range"));
    if (!range || range->first != first() || (length && *length != range->last - range->first + 1)) {
      return IoError(
          "asked for bytes %d-%d, the server sent a wrong range (Content-Range %s, Content-Length %s); check "
          "the server and any proxy",
          first(), last(), Quoted(reply.Header("content-range")), Quoted(reply.Header("content-length")));
    }
    RETURN_IF_ERROR(CheckSize(range->file_bytes));
    position_ = range->first;
    end_ = range->last + 1;
  } else {
    if (length) RETURN_IF_ERROR(CheckSize(*length));
    position_ = filled_ = 0;
    end_ = file_bytes_;
    if (offset_ > 0 && file_bytes_) early_verdict_ = full() ? Verdict::kDone : Verdict::kRangeIgnored;
  }

  // Servers behind one name may tag the same bytes differently, so another tag is no error: the read
  // starts again, and the dataset's hashes tell whether the content is still right.
  std::string version = reply.Header("etag");
  if (version.empty()) version = reply.Header("last-modified");
  if (filled_ > 0 && version != version_) {
    filled_ = 0;
    early_verdict_ = Verdict::kInterrupted;
  }
  version_ = std::move(version);
  return absl::OkStatus();
}

absl::Status RangeSink::CheckSize(uint64_t file_bytes) {
  if (file_bytes_ && *file_bytes_ != file_bytes) {
    return Mismatch(
        "it was replaced while in use (it had %d bytes, and now has %d); open the dataset again, and publish "
        "new versions under new names",
        *file_bytes_, file_bytes);
  }
  file_bytes_ = file_bytes;
  return absl::OkStatus();
}

bool RangeSink::Take(std::string_view bytes) {
  if (std::exchange(may_be_page_, false) && IsWebPage(bytes)) {
    fault_ = IoError(
        "the server sent a web page instead of the file; check the URL, and whether a proxy or the server "
        "wants a login");
  }
  if (!fault_.ok() || early_verdict_) return false;
  const uint64_t start = position_;
  position_ += bytes.size();
  if (end_ && position_ > *end_) {
    fault_ = IoError("the server sent more bytes than it announced; check the server and any proxy");
    return false;
  }
  if (position_ > first() && filled_ < size_) {
    bytes.remove_prefix(first() - start);
    const uint64_t count = std::min<uint64_t>(bytes.size(), size_ - filled_);
    std::memcpy(out_ + filled_, bytes.data(), count);
    filled_ += count;
  }
  // Going on to a reply's end keeps the connection open.
  if (end_) return filled_ < size_ || position_ == *end_;
  if (position_ > std::max(most_whole_bytes_, size_)) early_verdict_ = Verdict::kRangeIgnored;
  return !early_verdict_;
}

absl::StatusOr<RangeSink::Verdict> RangeSink::Judge(const HttpReply& reply) {
  RETURN_IF_ERROR(fault_);
  if (early_verdict_) return *early_verdict_;
  const bool complete = reply.end == HttpReply::End::kComplete;
  if (complete && !end_) file_bytes_ = position_;
  if (full()) return Verdict::kDone;
  if (!end_) filled_ = 0;
  return complete && position_ == end_ ? Verdict::kMore : Verdict::kInterrupted;
}

absl::StatusOr<RangeSink::Verdict> RangeSink::JudgeEndOfFile(uint64_t file_bytes) {
  RETURN_IF_ERROR(CheckSize(file_bytes));
  if (full()) return Verdict::kDone;
  return IoError("the server refuses bytes %d-%d of a file of %d (HTTP 416); check the server and any proxy",
                 first(), last(), file_bytes);
}

}  // namespace shardpack
