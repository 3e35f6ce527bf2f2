#include "common/codec/jpeg_markers.h"

#include <algorithm>

#include "common/codec/big_endian.h"
#include "common/codec/exif.h"

namespace shardpack {
namespace {

constexpr uint8_t kFirstRestart = 0xD0, kStartOfImage = 0xD8, kEndOfImage = 0xD9;
constexpr uint8_t kApplication1 = 0xE1;

// Stuffed zeros, fill bytes and the markers that stand alone start no segment.
bool StartsSegment(uint8_t marker) {
  return marker > 1 && marker != 0xFF && (marker < kFirstRestart || marker > kStartOfImage);
}

absl::Status CheckFrameKind(const JpegSegment& segment) {
  switch (segment.marker) {
    case 0xC0:
    case 0xC1:
    case 0xC2:
    case 0xC9:
    case 0xCA:
      if (segment.payload.starts_with(char{12})) return Unsupported("12-bit JPEG images are not supported");
      break;
    case 0xC3:
    case 0xC7:
    case 0xCB:
    case 0xCF:
      return Unsupported("lossless JPEG images are not supported");
    case 0xC5:
    case 0xC6:
    case 0xCD:
    case 0xCE:
    case 0xDE:
      return Unsupported("hierarchical JPEG images are not supported");
    case 0xF7:
      return Unsupported("JPEG-LS images are not supported");
    default:
      break;
  }
  return absl::OkStatus();
}

}  // namespace

std::optional<JpegSegment> JpegSegments::Next() {
  for (;;) {
    const size_t at = rest_.find('\xFF');
    if (at == std::string_view::npos || rest_.size() - at < 4) return std::nullopt;
    rest_.remove_prefix(at + 1);
    const auto marker = static_cast<uint8_t>(rest_[0]);
    if (marker == kEndOfImage) return std::nullopt;
    if (!StartsSegment(marker)) continue;
    const size_t length = std::max(BigEndian(rest_.substr(1, 2)), 2u);
    const std::string_view payload = rest_.substr(3, length - 2);
    rest_.remove_prefix(3 + payload.size());
    return JpegSegment{marker, payload};
  }
}

absl::StatusOr<int> InspectJpegHeader(std::string_view jpeg) {
  std::string_view exif;
  JpegSegments segments(jpeg);
  while (const std::optional<JpegSegment> segment = segments.Next()) {
    if (segment->starts_scan()) break;
    RETURN_IF_ERROR(CheckFrameKind(*segment));
    if (exif.empty() && segment->marker == kApplication1 && segment->payload.starts_with(kExifPrefix)) {
      exif = segment->payload;
    }
  }
  return ExifOrientation(exif);
}

int64_t CountJpegScans(std::string_view jpeg) {
  int64_t scans = 0;
  JpegSegments segments(jpeg);
  while (const std::optional<JpegSegment> segment = segments.Next()) scans += segment->starts_scan();
  return scans;
}

}  // namespace shardpack
