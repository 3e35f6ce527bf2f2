#include "python/native/packing_job.h"

#include <thread>

#include "common/base/parallel.h"

namespace shardpack::python {

Log PackingJob::log() const {
  return [news = news_](const std::string& line) {
    const std::lock_guard lock(news->mutex);
    news->lines.push_back(line);
  };
}

void PackingJob::Start(std::function<absl::StatusOr<PackSummary>()> work) {
  std::promise<absl::StatusOr<PackSummary>> promise;
  const std::shared_future result = promise.get_future().share();
  std::thread([work = std::move(work), promise = std::move(promise)]() mutable {
    absl::StatusOr<PackSummary> summary;
    const absl::Status status = Guarded([&] { return (summary = work()).status(); });
    promise.set_value(status.ok() ? std::move(summary) : status);
  }).detach();
  result_ = result;
}

bool PackingJob::Wait(double seconds) const {
  return !result_.valid() ||
         result_.wait_for(std::chrono::duration<double>(seconds)) == std::future_status::ready;
}

absl::StatusOr<PackSummary> PackingJob::Result() const {
  if (!result_.valid()) return InvalidArgument("the job was never started");
  return result_.get();
}

std::vector<std::string> PackingJob::TakeLines() const {
  const std::lock_guard lock(news_->mutex);
  return std::exchange(news_->lines, {});
}

PackProgress PackingJob::progress() const {
  const std::lock_guard lock(news_->mutex);
  return news_->progress;
}

}  // namespace shardpack::python
