#include "packer/shard_writer.h"

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/tar/tar_writer.h"

namespace shardpack {
namespace {

constexpr uint64_t kFrameBytes = 128 * kKiB;
// Bounds the memory of an index, for the packer and for readers, however large shards may be.
constexpr uint64_t kSamplesPerShard = 1'000'000;

}  // namespace

absl::StatusOr<PackedFrame> PackFrame(std::string tar, std::vector<SampleRecord> samples,
                                      Compression compression, FrameEncoder& encoder) {
  PackedFrame frame{.tar_bytes = tar.size(), .samples = std::move(samples)};
  if (compression == Compression::kZstd) {
    ASSIGN_OR_RETURN(frame.stored, encoder.Compress(tar));
  } else {
    frame.stored = std::move(tar);
  }
  frame.hash = Hash(frame.stored);
  return frame;
}

absl::StatusOr<ShardWriter> ShardWriter::Make(std::string folder, uint64_t shard_bytes,
                                              Compression compression) {
  FrameEncoder encoder;
  ASSIGN_OR_RETURN(PackedFrame tar_end, PackFrame(std::string(kTarEndBytes, '\0'), {}, compression, encoder));
  return ShardWriter(std::move(folder), shard_bytes, compression, std::move(tar_end));
}

ShardWriter::ShardWriter(std::string folder, uint64_t shard_bytes, Compression compression,
                         PackedFrame tar_end)
    : folder_(std::move(folder)),
      shard_bytes_(shard_bytes),
      compression_(compression),
      tar_end_(std::move(tar_end)) {}

uint64_t ShardWriter::frame_limit() const { return std::min(kFrameBytes, shard_bytes_ / 8); }

absl::Status ShardWriter::Add(const PackedFrame& frame) {
  const ShardInfo& so_far = index_.totals();
  const bool fits =
      so_far.bytes + frame.stored.size() + ClosingBytes(seek_table_.size() + 1) <= shard_bytes_ &&
      so_far.samples + frame.samples.size() <= kSamplesPerShard;
  if (file_ && !fits) RETURN_IF_ERROR(CloseShard());
  if (!file_) {
    ASSIGN_OR_RETURN(file_, OutputFile::Create(JoinPath(folder_, ShardName(shards_.size(), compression_))));
  }
  return Write(frame);
}

absl::StatusOr<Manifest> ShardWriter::Finish() {
  if (file_) RETURN_IF_ERROR(CloseShard());
  return Manifest{.fields = {fields_.begin(), fields_.end()}, .shards = shards_};
}

uint64_t ShardWriter::ClosingBytes(uint64_t frames) const {
  return tar_end_.stored.size() + (compression_ == Compression::kZstd ? SeekTableBytes(frames + 1) : 0);
}

absl::Status ShardWriter::Write(const PackedFrame& frame) {
  for (const SampleRecord& sample : frame.samples) index_.AddSample(sample, index_.totals().tar_bytes);
  index_.AddFrame(frame.stored.size(), frame.tar_bytes, frame.hash);
  seek_table_.push_back({static_cast<uint32_t>(frame.stored.size()), static_cast<uint32_t>(frame.tar_bytes)});
  return file_->Append(frame.stored);
}

absl::Status ShardWriter::CloseShard() {
  RETURN_IF_ERROR(Write(tar_end_));
  if (compression_ == Compression::kZstd) {
    const std::string table = SerializeSeekTable(seek_table_);
    RETURN_IF_ERROR(Write({.stored = table, .hash = Hash(table)}));
  }
  RETURN_IF_ERROR(file_->Finish());
  const IndexBuilder::Result result = index_.Finish(ShardName(shards_.size(), compression_));
  RETURN_IF_ERROR(WriteSyncedFile(JoinPath(folder_, IndexName(shards_.size())), result.index));
  shards_.push_back(result.shard);
  fields_.insert(index_.fields().begin(), index_.fields().end());
  file_.reset();
  index_ = {};
  seek_table_.clear();
  return absl::OkStatus();
}

}  // namespace shardpack
