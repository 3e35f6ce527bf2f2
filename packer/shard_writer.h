#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "common/format/frames.h"
#include "common/format/index_builder.h"
#include "packer/output_files.h"

namespace shardpack {

// A frame as it will lie in a shard.
struct PackedFrame {
  std::string stored;
  uint64_t tar_bytes = 0, hash = 0;
  std::vector<SampleRecord> samples;  // Their members' offsets count from the frame's start in the tar.
};

absl::StatusOr<PackedFrame> PackFrame(std::string tar, std::vector<SampleRecord> samples,
                                      Compression compression, FrameEncoder& encoder);

// Writes frames into shards, closing each on its real size, with their indexes.
class ShardWriter {
 public:
  static absl::StatusOr<ShardWriter> Make(std::string folder, uint64_t shard_bytes, Compression compression);

  // Frames of several samples must hold no more of the tar than this, and then always fit a shard.
  uint64_t frame_limit() const;

  absl::Status Add(const PackedFrame& frame);

  // A manifest with the shards and fields filled in.
  absl::StatusOr<Manifest> Finish();

 private:
  ShardWriter(std::string folder, uint64_t shard_bytes, Compression compression, PackedFrame tar_end);

  uint64_t ClosingBytes(uint64_t frames) const;
  absl::Status Write(const PackedFrame& frame);
  absl::Status CloseShard();

  std::string folder_;
  uint64_t shard_bytes_;
  Compression compression_;
  PackedFrame tar_end_;
  std::vector<ShardInfo> shards_;
  std::set<std::string> fields_;

  std::optional<OutputFile> file_;
  IndexBuilder index_;
  std::vector<SeekTableEntry> seek_table_;
};

}  // namespace shardpack
