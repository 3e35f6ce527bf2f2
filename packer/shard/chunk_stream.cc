#include "packer/shard/chunk_stream.h"

#include "common/base/units.h"

namespace shardpack {

absl::Status ChunkStream::Add(TarSample sample, const Tally& before, const Tally& after,
                              WorkerPool& workers) {
  if (!writer_.MayShareChunk(tar_.size() + sample.tar.size(), samples_.size() + 1)) {
    // A plain tar's chunks are packed on this thread. They need only a hash, and the size of the next chunk
    // depends on the writer having this one.
    CloseGroup(after, writer_.compression() == Compression::kZstd ? &workers : nullptr);
  }
  for (MemberRecord& member : sample.record.members) member.offset += tar_.size();
  samples_.push_back(std::move(sample.record));
  if (tar_.empty()) {
    first_ = before;
    tar_ = std::move(sample.tar);
  } else {
    tar_ += sample.tar;
  }
  return WriteFinished(32 * kMiB);
}

absl::Status ChunkStream::Finish(const Tally& end) {
  RETURN_IF_ERROR(Drain());
  CloseGroup(end, nullptr);
  RETURN_IF_ERROR(Drain());
  ASSIGN_OR_RETURN(Manifest shard, writer_.Close());
  return on_shard_(std::move(shard), end, end);
}

void ChunkStream::CloseGroup(const Tally& seen, WorkerPool* workers) {
  if (tar_.empty()) return;
  const uint64_t tar_bytes = tar_.size();
  const auto task = std::make_shared<std::packaged_task<absl::StatusOr<ChunkGroup>(int)>>(
      [this, compression = writer_.compression(), tar = std::exchange(tar_, {}),
       samples = std::exchange(samples_, {})](int worker) mutable {
        if (!encoders_[worker]) encoders_[worker] = std::make_unique<ChunkEncoder>();
        return PackChunks(std::move(tar), std::move(samples), compression, *encoders_[worker]);
      });
  bytes_under_way_ += tar_bytes;
  pending_.push_back({task->get_future(), tar_bytes, first_, seen});
  if (workers == nullptr) return (*task)(0);
  workers->Post(0, [task](int worker) { (*task)(worker); });
}

absl::Status ChunkStream::WriteFinished(uint64_t bytes_to_keep) {
  while (!pending_.empty() &&
         (bytes_under_way_ > bytes_to_keep ||
          pending_.front().group.wait_for(std::chrono::seconds(0)) == std::future_status::ready)) {
    Pending next = std::move(pending_.front());
    pending_.pop_front();
    bytes_under_way_ -= next.tar_bytes;
    ASSIGN_OR_RETURN(const ChunkGroup group, next.group.get());
    if (writer_.IsFullFor(group)) {
      ASSIGN_OR_RETURN(Manifest shard, writer_.Close());
      RETURN_IF_ERROR(on_shard_(std::move(shard), next.first, next.seen));
    }
    RETURN_IF_ERROR(writer_.Add(group));
  }
  return absl::OkStatus();
}

}  // namespace shardpack
