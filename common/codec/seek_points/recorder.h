#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/codec/seek_points/block_walker.h"
#include "common/codec/seek_points/seek_points.h"

namespace shardpack {

// Walks a JPEG's entropy stream to check it and to note its seek points. Use one per thread.
class SeekPointRecorder {
 public:
  // The share of a file's size that its record may take, index entry included.
  static constexpr double kUsualShare = 0.0195;

  // Returns the file's record: the densest packed seek points that fit `share`, or an empty one if none fit.
  // Either means that the file is intact. Returns nothing for a file that is of another kind or irregular,
  // which may or may not be damaged. libjpeg must already have accepted the header.
  std::optional<std::string> Record(std::string_view file, double share = kUsualShare);

 private:
  bool TakeScan(const BaselineJpeg& jpeg);
  bool Walk(const BaselineJpeg& jpeg);
  std::string Choose(const BaselineJpeg& jpeg, double budget) const;

  BlockWalker walker_;
  Scratch<uint8_t> stream_;           // The scan without its stuffing and markers.
  std::vector<uint32_t> left_out_;    // For each byte of those, where in the stream it was.
  std::vector<uint32_t> piece_ends_;  // In the stream, where each marker was.
  SeekPoints densest_;
};

}  // namespace shardpack
