#include "packer/shard/seek_point_writer.h"

#include "common/base/units.h"

namespace shardpack {

absl::Status SeekPointWriter::Add(const SampleRecord& sample) {
  pending_ += sample.seek_points;
  return pending_.size() < kMiB ? absl::OkStatus() : Flush();
}

absl::Status SeekPointWriter::Finish() {
  RETURN_IF_ERROR(Flush());
  return file_ ? file_->Finish() : absl::OkStatus();
}

absl::Status SeekPointWriter::Flush() {
  if (pending_.empty()) return absl::OkStatus();
  if (!file_) {
    ASSIGN_OR_RETURN(file_, OutputFile::Create(path_));
  }
  return file_->Append(std::exchange(pending_, {}));
}

}  // namespace shardpack
