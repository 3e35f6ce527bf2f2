#include "common/codec/seek_points/recorder.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace shardpack {
namespace {

// What a record takes in its shard's index.
constexpr double kIndexEntryBytes = 10;

}  // namespace

std::optional<std::string> SeekPointRecorder::Record(std::string_view file, double share) {
  const std::optional<BaselineJpeg> jpeg = BaselineJpeg::Parse(file);
  if (!jpeg || file.size() > UINT32_MAX || !walker_.Prepare(*jpeg) || !TakeScan(*jpeg) || !Walk(*jpeg))
    return std::nullopt;
  return Choose(*jpeg, share * file.size() - kIndexEntryBytes);
}

bool SeekPointRecorder::TakeScan(const BaselineJpeg& jpeg) {
  uint8_t* stream = stream_.Reserve(jpeg.scan.size() + BlockWalker::kSlackBytes);
  left_out_.clear();
  piece_ends_.clear();
  uint32_t written = 0;
  for (std::string_view rest = jpeg.scan;;) {
    const size_t earlier = left_out_.size();
    const Unstuffed piece = Unstuff(rest, stream + written, &left_out_);
    for (size_t i = earlier; i < left_out_.size(); ++i) left_out_[i] += written;
    const char restart[] = {'\xFF', static_cast<char>(0xD0 + piece_ends_.size() % 8)};
    piece_ends_.push_back(written += piece.written);
    rest.remove_prefix(piece.read);
    if (!rest.starts_with(std::string_view(restart, 2))) {
      std::memset(stream + written, 0, BlockWalker::kSlackBytes);
      return rest.starts_with("\xFF\xD9");
    }
    left_out_.insert(left_out_.end(), 2, written);
    rest.remove_prefix(2);
  }
}

bool SeekPointRecorder::Walk(const BaselineJpeg& jpeg) {
  densest_.interval = 2;
  densest_.points.clear();
  densest_.paddings.clear();
  const int across = jpeg.mcus_across(),
            interval = jpeg.restart_interval > 0 ? jpeg.restart_interval : INT32_MAX;
  SeekPoint at;
  size_t passed = 0;
  uint64_t end = 8 * uint64_t{piece_ends_[0]};
  for (int row = jpeg.mcus_down(), until_restart = interval; row > 0; --row) {
    for (int column = 0; column < across; ++column, --until_restart) {
      if (until_restart == 0) {
        densest_.paddings.push_back(end - at.bit);
        if (end - at.bit >= 8 || densest_.paddings.size() == piece_ends_.size()) return false;
        at = {std::exchange(end, 8 * uint64_t{piece_ends_[densest_.paddings.size()]})};
        until_restart = interval;
      }
      if (column % 2 == 0) {
        while (passed < left_out_.size() && left_out_[passed] <= at.bit / 8) ++passed;
        densest_.points.push_back({at.bit + 8 * passed, at.predictors});
      }
      if (!walker_.WalkMcu(stream_.data(), at) || at.bit > end) return false;
    }
  }
  return CeilDiv<uint64_t>(at.bit, 8) == piece_ends_.back();
}

std::string SeekPointRecorder::Choose(const BaselineJpeg& jpeg, double budget) const {
  // Shorter segments would cost more to start than they save.
  constexpr int kMinSegmentBlocks = 12;
  const int dense_per_row = densest_.PerRow(jpeg);
  SeekPoints chosen{.paddings = densest_.paddings};
  for (chosen.interval = CeilDiv(kMinSegmentBlocks, 2 * jpeg.mcu_blocks()) * 2;
       chosen.interval * jpeg.mcu_blocks() <= kMaxSegmentBlocks; chosen.interval += 2) {
    // A point takes two bytes at the very least, which rules most intervals out at once.
    if (2.0 * chosen.PerRow(jpeg) * jpeg.mcus_down() > budget) continue;
    chosen.points.clear();
    for (int row = 0; row < jpeg.mcus_down(); ++row) {
      for (int column = 0; column < dense_per_row; column += chosen.interval / 2) {
        chosen.points.push_back(densest_.points[static_cast<size_t>(row) * dense_per_row + column]);
      }
    }
    if (std::string record = chosen.Pack(jpeg, budget); !record.empty()) return record;
  }
  return "";
}

}  // namespace shardpack
