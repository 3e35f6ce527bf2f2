#pragma once

#include <functional>
#include <future>
#include <memory>
#include <mutex>
#include <stop_token>

#include "packer/job/pack.h"

namespace shardpack::python {

// Packs on a thread of its own, which never calls Python. Python's thread waits in short spells, and in
// between it handles signals and fetches log lines and progress. The work may outlive this object.
class PackingJob {
 public:
  // Makes PackOptions or AdoptOptions report here, and heed Stop.
  template <typename Options>
  void Connect(Options& options) const {
    options.log = log();
    options.stop = stop_.get_token();
    options.progress = [news = news_](const PackProgress& progress) {
      const std::lock_guard lock(news->mutex);
      news->progress = progress;
    };
  }
  Log log() const;

  void Start(std::function<absl::StatusOr<PackSummary>()> work);
  void Stop() { stop_.request_stop(); }
  // False if the work is still going on after that long.
  bool Wait(double seconds) const;
  absl::StatusOr<PackSummary> Result() const;

  std::vector<std::string> TakeLines() const;
  PackProgress progress() const;

 private:
  struct News {
    std::mutex mutex;
    std::vector<std::string> lines;
    PackProgress progress;
  };

  const std::shared_ptr<News> news_ = std::make_shared<News>();
  std::stop_source stop_;
  std::shared_future<absl::StatusOr<PackSummary>> result_;
};

}  // namespace shardpack::python
