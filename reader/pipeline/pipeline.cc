#include "reader/pipeline/pipeline.h"

#include <algorithm>

#include "common/base/parallel.h"

namespace shardpack {
namespace {

// Unpacking frees a read buffer, so it goes before decoding, except when the trainer has nothing yet.
constexpr uint64_t kFirstBatchPriority = 0, kUnpackPriority = 1, kDecodePriority = 2;

constexpr uint64_t kQueuedBatchBytes = 160 * kMiB;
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
                       .seek_points = setup.seek_points,

                       .read_ahead_bytes = window_bytes + 96 * kMiB,
                       .threads = setup.threads,
                       .unpack_priority = kUnpackPriority};
  for (const SourceSpec& source : setup.sources) options.datasets.push_back(source.dataset);
  return options;
}

}  // namespace

BatchPoolOptions PoolOptions(const ReaderSetup& setup) {
  const shardread::Options& options = setup.options;
  BatchPoolOptions pool{.format = {options.recipe.size, options.recipe.size, options.dtype, options.layout,
                                   options.recipe.mean, options.recipe.std},
                        .batch_size = options.batch_size};
  const uint64_t row_bytes = setup.decodes() ? pool.format.image_bytes() : MeanSampleBytes(*setup.population);
  pool.depth = std::clamp<uint64_t>(kQueuedBatchBytes / row_bytes / options.batch_size, 2, 8);
  return pool;
}

Pipeline::Pipeline(const ReaderSetup& setup, BatchPool* pool, Meters& meters, Position start, uint64_t stride)
    : setup_(setup),
      pool_(pool),
      meters_(meters),
      stride_(stride),
      depth_(PoolOptions(setup).depth),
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

std::optional<absl::StatusOr<BatchData>> Pipeline::Next(double seconds) {
  std::unique_lock lock(mutex_);
  const auto ready = [&] { return jobs_.empty() ? !failure_.ok() : jobs_.front()->done; };
  if (!done_.wait_for(lock, std::chrono::duration<double>(seconds), ready)) return std::nullopt;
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
  return setup_.options.epochs == 0 || epoch < static_cast<uint64_t>(setup_.options.epochs);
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
  const int rows_per_task = std::clamp<uint64_t>(kTaskBytes / MeanSampleBytes(*setup_.population), 1,
                                                 CeilDiv(setup_.options.batch_size, setup_.threads));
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
    const int rows = job->unfilled = job->plan.rows.size();
    if (rows > 0) {
      uint64_t window = 0;
      for (const StepPlan::Row& row : job->plan.rows) window = std::max(window, row.window);
      const BusyClock::Scope starved(meters_.decode_starved);
      if (!fetcher_.WaitFor(window)) return absl::OkStatus();
    }
    job->batch = StartBatch(setup_, job->plan);
    if (pool_ != nullptr) {
      std::optional<BusyClock::Scope> uploading;
      if (setup_.options.device == shardread::Device::kCuda) uploading.emplace(meters_.upload);
      ASSIGN_OR_RETURN(job->batch.memory, pool_->Acquire());
      job->batch.format = PoolOptions(setup_).format;
    }
    Job* const queued = job.get();
    {
      const std::lock_guard lock(mutex_);
      jobs_.push_back(std::move(job));
    }
    for (int begin = 0; begin < std::max(rows, 1); begin += rows_per_task) {
      const int end = std::min(rows, begin + rows_per_task);
      workers_.Post(priority,
                    [this, queued, begin, end](int worker) { FillRows(*queued, begin, end, worker); });
    }
  }
}

void Pipeline::FillRows(Job& job, int begin, int end, int worker) {
  const double start = Now();
  std::vector<shardread::BadSample> bad_samples;
  int row = begin;
  const absl::Status status = Guarded([&]() -> absl::Status {
    std::unique_ptr<RowFiller>& filler = fillers_[worker];
    if (!filler)
      filler = std::make_unique<RowFiller>(setup_, ReadContext{stop_.get_token(), &meters_.traffic});
    for (; row < end; ++row) {
      ASSIGN_OR_RETURN(std::optional<shardread::BadSample> bad, filler->Fill(job.plan, row, job.batch));
      if (bad && row < job.plan.valid) bad_samples.push_back(*std::move(bad));
      job.plan.rows[row].slot.reset();
    }
    return absl::OkStatus();
  });
  meters_.decoded_samples += end - begin;
  if (fillers_[worker]) meters_.seeking_samples += fillers_[worker]->TakeSeekCount();
  meters_.decode_seconds += Now() - start;

  std::unique_lock lock(mutex_);
  if (!status.ok() && row < job.failed_row) {
    job.failed_row = row;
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
  if (job.status.ok() && job.batch.memory) {
    job.status = Guarded([&] { return job.batch.memory->Publish(job.batch.labels); });
  }
  const std::lock_guard lock(mutex_);
  job.done = true;
  done_.notify_all();
}

}  // namespace shardpack
