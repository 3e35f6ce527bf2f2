#include "packer/frame_stream.h"

#include "common/base/units.h"

namespace shardpack {

absl::Status FrameStream::Add(TarSample sample) {
  if (tar_.size() + sample.tar.size() > writer_.frame_limit()) CloseFrame();
  for (MemberRecord& member : sample.record.members) member.offset += tar_.size();
  samples_.push_back(std::move(sample.record));
  if (tar_.empty()) {
    tar_ = std::move(sample.tar);
  } else {
    tar_ += sample.tar;
  }
  return WriteFinished(32 * kMiB);
}

absl::Status FrameStream::Finish() {
  CloseFrame();
  return WriteFinished(0);
}

void FrameStream::CloseFrame() {
  if (tar_.empty()) return;
  bytes_under_way_ += tar_.size();
  const auto task = std::make_shared<std::packaged_task<absl::StatusOr<PackedFrame>(int)>>(
      [this, tar = std::exchange(tar_, {}), samples = std::exchange(samples_, {})](int worker) mutable {
        if (!encoders_[worker]) encoders_[worker] = std::make_unique<FrameEncoder>();
        return PackFrame(std::move(tar), std::move(samples), compression_, *encoders_[worker]);
      });
  frames_.push_back(task->get_future());
  workers_.Post(0, [task](int worker) { (*task)(worker); });
}

absl::Status FrameStream::WriteFinished(uint64_t bytes_to_keep) {
  while (!frames_.empty() &&
         (bytes_under_way_ > bytes_to_keep ||
          frames_.front().wait_for(std::chrono::seconds(0)) == std::future_status::ready)) {
    ASSIGN_OR_RETURN(const PackedFrame frame, frames_.front().get());
    frames_.pop_front();
    bytes_under_way_ -= frame.tar_bytes;
    RETURN_IF_ERROR(writer_.Add(frame));
  }
  return absl::OkStatus();
}

}  // namespace shardpack
