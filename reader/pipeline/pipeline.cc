#include "reader/pipeline/pipeline.h"

#include <algorithm>

#include "common/base/parallel.h"

namespace shardpack {
namespace {

// Unpacking frees a read buffer, so it goes before decoding, except when the trainer has nothing yet.
constexpr uint64_t kFirstBatchPriority = 0, kUnpackPriority = 1, kDecodePriority = 2;

// The fetcher bounds samples, but one oversampled sample can stand in any number of rows.
constexpr uint64_t kMaxQueuedRows = 1 << 20, kRowsPerStep = 2;  // What a step itself weighs.
constexpr uint64_t kTaskBytes = 256 * kKiB;

uint64_t OwnWindowSamples(const ReaderSetup& setup) {
  return WindowSamples(*setup.population, setup.order) * setup.own_partitions();
}

FetchOptions FetchOptionsFor(const ReaderSetup& setup) {
  const uint64_t window_bytes = OwnWindowSamples(setup) * MeanSampleBytes(*setup.population);
  // A window drains sample by sample as the next one fills, so little more than one is ever held.
  FetchOptions options{.fields = ChooseFields(setup),
                       .salvage = setup.options.max_bad_samples > 0,
                       .seek_points = setup.seek_points(),
                       .read_ahead_bytes = window_bytes + 96 * kMiB,
                       .threads = setup.threads,
                       .unpack_priority = kUnpackPriority};
  for (const SourceSpec& source : setup.sources) options.datasets.push_back(source.dataset);
  return options;
}

}  // namespace

Pipeline::Pipeline(const ReaderSetup& setup, const BatchStore& store, Meters& meters, Position start,
                   uint64_t stride)
    : setup_(setup),
      store_(store),
      meters_(meters),
      stride_(stride),
      depth_(store.depth()),
      workers_(setup.threads, "shardread-work"),
      fillers_(setup.threads),
      fetcher_(FetchOptionsFor(setup), workers_, meters, stop_.get_token()),
      current_epoch_(start.epoch()) {
  assembling_ = std::jthread([this](const std::stop_token& unwinding) {
    // If the second thread cannot be started, this one must end without our destructor.
    const std::stop_callback forward(unwinding, [this] { stop_.request_stop(); });
    RunStage([this] { return Assemble(); });
  });
  dealing_ = std::jthread([this, start = std::move(start)] { RunStage([&] { return Deal(start); }); });
}

Pipeline::~Pipeline() {
  stop_.request_stop();
  dealing_.join();
  assembling_.join();
  workers_.Stop();
  fetcher_.Stop();
}

bool Pipeline::Wait(double seconds) {
  std::unique_lock lock(mutex_);
  const auto ready = [&] { return jobs_.empty() ? !failure_.ok() : jobs_.front()->done; };
  return done_.wait_for(lock, std::chrono::duration<double>(seconds), ready);
}

absl::StatusOr<BatchData> Pipeline::Take() {
  std::unique_lock lock(mutex_);
  if (jobs_.empty()) return failure_;
  const std::unique_ptr<Job> job = std::move(jobs_.front());
  jobs_.pop_front();
  lock.unlock();
  room_.notify_all();
  if (!job->status.ok()) return job->status;
  return std::move(job->batch);
}

bool Pipeline::ContinueWith(uint64_t epoch) {
  const std::lock_guard lock(mutex_);
  if (epoch != current_epoch_ + stride_ || !Reads(epoch)) return false;
  current_epoch_ = epoch;
  ++epochs_entered_;
  room_.notify_all();
  return true;
}

bool Pipeline::Reads(uint64_t epoch) const {
  return setup_.options.planned_epochs == 0 || epoch < static_cast<uint64_t>(setup_.options.planned_epochs);
}

void Pipeline::RunStage(const std::function<absl::Status()>& stage) {
  pthread_setname_np(pthread_self(), "shardread-plan");
  const absl::Status status = Guarded(stage);
  const std::lock_guard lock(mutex_);
  failure_.Update(status);
  done_.notify_all();
}

absl::Status Pipeline::Deal(const Position& start) {
  // Enough that storage always has its next reads in sight, however small the windows are.
  const uint64_t appetite =
      std::max(OwnWindowSamples(setup_), 64 * kMiB / MeanSampleBytes(*setup_.population));
  Position position = start;
  for (uint64_t epochs_dealt = 1;; ++epochs_dealt) {
    for (Dealer dealer(setup_, position, fetcher_); !dealer.finished();) {
      if (!fetcher_.WaitForAppetite(appetite)) return absl::OkStatus();
      StepPlan plan = dealer.Next();
      std::unique_lock lock(mutex_);
      queued_rows_ += plan.rows.size() + kRowsPerStep;
      steps_.push_back(std::move(plan));
      dealt_.notify_one();
      if (!room_.wait(lock, stop_.get_token(), [&] { return queued_rows_ < kMaxQueuedRows; }))
        return absl::OkStatus();
    }
    if (!Reads(position.epoch() + stride_)) return absl::OkStatus();
    std::unique_lock lock(mutex_);
    if (!room_.wait(lock, stop_.get_token(), [&] { return epochs_dealt <= epochs_entered_; }))
      return absl::OkStatus();
    lock.unlock();
    position = Position::Start(setup_, position.epoch() + stride_);
  }
}

absl::Status Pipeline::Assemble() {
  const std::stop_token stop = stop_.get_token();
  const int groups_per_task =
      std::clamp<uint64_t>(kTaskBytes / MeanSampleBytes(*setup_.population), 1,
                           CeilDiv(CountGroups(setup_, setup_.options.batch_size), setup_.threads));
  for (uint64_t priority = kFirstBatchPriority;; priority = kDecodePriority) {
    auto job = std::make_unique<Job>();
    {
      std::unique_lock lock(mutex_);
      if (!dealt_.wait(lock, stop, [&] { return !steps_.empty(); })) return absl::OkStatus();
      job->plan = std::move(steps_.front());
      steps_.pop_front();
      if (queued_rows_ >= kMaxQueuedRows) room_.notify_all();
      queued_rows_ -= job->plan.rows.size() + kRowsPerStep;
      const BusyClock::Scope blocked(meters_.decode_blocked);
      if (!room_.wait(lock, stop, [&] { return jobs_.size() < depth_; })) return absl::OkStatus();
    }
    const int groups = job->unfilled = CountGroups(setup_, job->plan.rows.size());
    if (groups > 0) {
      uint64_t window = 0;
      for (const StepPlan::Row& row : job->plan.rows) window = std::max(window, row.window);
      const BusyClock::Scope starved(meters_.decode_starved);
      if (!fetcher_.WaitFor(window)) return absl::OkStatus();
    }
    job->batch = StartBatch(setup_, job->plan);
    {
      std::optional<BusyClock::Scope> uploading;
      if (setup_.options.device == shardread::Device::kCuda) uploading.emplace(meters_.upload);
      RETURN_IF_ERROR(store_.Furnish(job->batch));
    }
    Job* const queued = job.get();
    {
      const std::lock_guard lock(mutex_);
      jobs_.push_back(std::move(job));
    }
    for (int begin = 0; begin < std::max(groups, 1); begin += groups_per_task) {
      const int end = std::min(groups, begin + groups_per_task);
      workers_.Post(priority,
                    [this, queued, begin, end](int worker) { FillGroups(*queued, begin, end, worker); });
    }
  }
}

void Pipeline::FillGroups(Job& job, int begin, int end, int worker) {
  const double start = Now();
  std::vector<shardread::BadSample> bad_samples;
  int group = begin;
  const int rows = job.plan.rows.size();
  const absl::Status status = Guarded([&]() -> absl::Status {
    std::unique_ptr<RowFiller>& filler = fillers_[worker];
    if (!filler)
      filler = std::make_unique<RowFiller>(setup_, ReadContext{stop_.get_token(), &meters_.traffic});
    for (; group < end; ++group) RETURN_IF_ERROR(filler->FillGroup(job.plan, group, job.batch, bad_samples));
    return absl::OkStatus();
  });
  meters_.decoded_samples += setup_.recipe.mixup ? std::min(2 * end, rows) - 2 * begin : end - begin;
  if (fillers_[worker]) meters_.seek_point_samples += fillers_[worker]->TakeSeekCount();
  meters_.decode_seconds += Now() - start;

  std::unique_lock lock(mutex_);
  if (!status.ok() && group < job.failed_group) {
    job.failed_group = group;
    job.status = status;
  }
  std::move(bad_samples.begin(), bad_samples.end(), std::back_inserter(job.batch.bad_samples));
  if ((job.unfilled -= end - begin) > 0) return;
  lock.unlock();
  Complete(job);
}

void Pipeline::Complete(Job& job) {
  std::sort(job.batch.bad_samples.begin(), job.batch.bad_samples.end(),
            [](const auto& a, const auto& b) { return a.row < b.row; });
  for (const BatchData::View& view : job.batch.views) {
    if (job.status.ok()) job.status = Guarded([&] { return view.memory->Publish(job.batch.labels); });
  }
  const std::lock_guard lock(mutex_);
  job.done = true;
  done_.notify_all();
}

}  // namespace shardpack
