#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/codec/seek_points/huffman.h"
#include "common/codec/seek_points/seek_points.h"

namespace shardpack {

// Walks a JPEG's entropy stream to check it and to note its seek points. Use one per thread.
class SeekPointRecorder {
 public:
  // The share of a file's size that its record may take, index entry included.
  static constexpr double kUsualShare = 0.0195;

  // For a file whose header libjpeg has accepted. Nothing if the file is of another kind or at all
  // irregular, which says nothing of whether it is damaged. Otherwise it is sound, and this is its
  // record: the densest that fits `share`, or an empty one if none does.
  std::optional<std::string> Record(std::string_view file, double share = kUsualShare);

 private:
  bool Walk(const BaselineJpeg& jpeg);
  std::string Choose(const BaselineJpeg& jpeg, double budget) const;

  std::array<HuffmanLookup, 6> lookups_;  // Each component's DC, then its AC.
  std::array<HuffmanCode, 6> codes_;
  Scratch<uint8_t> stream_;
  std::vector<uint32_t> stuffing_;
  SeekPoints densest_;
};

}  // namespace shardpack
