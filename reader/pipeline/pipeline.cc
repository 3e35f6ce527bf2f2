#include "reader/pipeline/pipeline.h"

#include <algorithm>

#include "common/base/parallel.h"
#include "reader/pipeline/dealer.h"

namespace shardpack {
namespace {

// Unpacking frees a read buffer, so it goes before decoding, except when the trainer has nothing yet.
constexpr uint64_t kFirstBatchPriority = 0, kUnpackPriority = 1, kDecodePriority = 2;

// Limits how many rows are planned ahead. The fetcher's memory limit is not enough, because it counts a
// repeated sample only once. Each step counts as a few rows more, so that empty steps are limited too.
constexpr uint64_t kMaxQueuedRows = 1 << 20, kRowsPerStep = 8;
constexpr uint64_t kTaskBytes = 256 * kKiB;

uint64_t OwnWindowSamples(const PlanSpec& plan) {
  // With repeats, a window holds at least two batches.
  return std::max<uint64_t>(WindowSamples(*plan.population, plan.order) * plan.own_partitions,
                            plan.order.repeats > 1 ? 2 * plan.batch_size() : 0);
}

FetchOptions WithMemory(FetchOptions options, const MemoryShares& memory) {
  options.read_ahead_bytes = memory.read_ahead;
  options.sample_bytes = memory.samples;
  options.buffer_bytes = memory.reads;
  options.unpack_priority = kUnpackPriority;
  return options;
}

}  // namespace

uint64_t OwnWindowBytes(const PlanSpec& plan) {
  const uint64_t samples = EpochSamples(*plan.population) / plan.stretch.partitions * plan.own_partitions + 1;
  // Up to about two batches of each bucket wait for their step.
  uint64_t waiting = 0;
  for (const uint64_t members : plan.buckets ? plan.buckets->members : std::vector<uint64_t>())
    waiting += std::min<uint64_t>(members / plan.stretch.partitions, 2 * plan.batch_size());
  return std::min(OwnWindowSamples(plan) + waiting, samples) * MeanSampleBytes(*plan.population);
}

Pipeline::Pipeline(PipelineSpec spec, const BatchMaker& maker, Meters& meters, Position start)
    : spec_(std::move(spec)),
      maker_(maker),
      meters_(meters),
      workers_(spec_.fetch.threads, "shardread-work", std::bind_front(&Pipeline::Fail, this)),
      worker_states_(spec_.fetch.threads),
      fetcher_(WithMemory(spec_.fetch, maker.memory()), workers_, meters, stop_.get_token(),
               std::bind_front(&Pipeline::Fail, this)),
      current_epoch_(start.epoch()) {
  for (BatchMaker::Worker& worker : worker_states_) worker.context = {stop_.get_token(), &meters.traffic};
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
  const auto ready = [&] { return !failure_.ok() || (!jobs_.empty() && jobs_.front()->done); };
  return done_.wait_for(lock, std::chrono::duration<double>(seconds), ready);
}

absl::StatusOr<BatchData> Pipeline::Take() {
  std::unique_lock lock(mutex_);
  if (jobs_.empty() || !jobs_.front()->done) return failure_;
  const std::unique_ptr<Job> job = std::move(jobs_.front());
  jobs_.pop_front();
  lock.unlock();
  room_.notify_all();
  if (!job->status.ok()) return job->status;
  return std::move(job->draft.batch);
}

bool Pipeline::ContinueWith(uint64_t epoch) {
  const std::lock_guard lock(mutex_);
  if (epoch != current_epoch_ + spec_.stride || !Reads(epoch)) return false;
  current_epoch_ = epoch;
  ++epochs_entered_;
  room_.notify_all();
  return true;
}

bool Pipeline::Reads(uint64_t epoch) const {
  return spec_.planned_epochs == 0 || epoch < spec_.planned_epochs;
}

void Pipeline::Fail(const absl::Status& failure) {
  const std::lock_guard lock(mutex_);
  failure_.Update(failure);
  done_.notify_all();
}

template <typename Stage>
void Pipeline::RunStage(const Stage& stage) {
  pthread_setname_np(pthread_self(), "shardread-plan");
  if (const absl::Status status = Guarded(stage); !status.ok()) Fail(status);
}

absl::Status Pipeline::Deal(const Position& start) {
  // The samples to submit ahead: enough that storage always has reads waiting, however small the windows are.
  const uint64_t appetite =
      std::max(OwnWindowSamples(spec_.plan), 64 * kMiB / MeanSampleBytes(*spec_.plan.population));
  // Order 1 sizes its windows by the mean sample, so one that meets a shard of large ones is far above the
  // usual.
  uint64_t most_window_bytes =
      std::min(maker_.memory().most_window_bytes(), std::max(512 * kMiB, 2 * maker_.spec().window_bytes));
  if (spec_.fetch.fields.reads_no_field()) most_window_bytes = UINT64_MAX;
  Position position = start;
  for (uint64_t epochs_dealt = 1;; ++epochs_dealt) {
    for (const auto dealer = Dealer::Make(spec_.plan, position, fetcher_, most_window_bytes);
         !dealer->finished();) {
      if (!fetcher_.WaitForAppetite(appetite)) return absl::OkStatus();
      StepPlan plan = dealer->Next();
      std::unique_lock lock(mutex_);
      queued_rows_ += plan.rows.size() + kRowsPerStep;
      steps_.push_back(std::move(plan));
      dealt_.notify_one();
      if (!room_.wait(lock, stop_.get_token(), [&] { return queued_rows_ < kMaxQueuedRows; }))
        return absl::OkStatus();
    }
    if (!Reads(position.epoch() + spec_.stride)) return absl::OkStatus();
    std::unique_lock lock(mutex_);
    if (!room_.wait(lock, stop_.get_token(), [&] { return epochs_dealt <= epochs_entered_; }))
      return absl::OkStatus();
    lock.unlock();
    position = Position::Start(spec_.plan, position.epoch() + spec_.stride);
  }
}

absl::Status Pipeline::Assemble() {
  const std::stop_token stop = stop_.get_token();
  const int groups_per_task =
      std::clamp<uint64_t>(kTaskBytes / MeanSampleBytes(*spec_.plan.population), 1,
                           CeilDiv(maker_.CountGroups(spec_.plan.batch_size()), spec_.fetch.threads));
  uint64_t loaded_windows = 0;
  for (uint64_t priority = kFirstBatchPriority;; priority = kDecodePriority) {
    std::unique_lock lock(mutex_);
    if (!dealt_.wait(lock, stop, [&] { return !steps_.empty(); })) return absl::OkStatus();
    {
      const BusyClock::Scope blocked(meters_.decode_blocked);
      if (!room_.wait(lock, stop, [&] { return std::ssize(jobs_) < maker_.memory().depth; }))
        return absl::OkStatus();
    }
    if (queued_rows_ >= kMaxQueuedRows) room_.notify_all();
    queued_rows_ -= steps_.front().rows.size() + kRowsPerStep;
    StepPlan plan = std::move(steps_.front());
    steps_.pop_front();
    lock.unlock();

    const int groups = maker_.CountGroups(plan.rows.size());
    std::optional<BusyClock::Scope> uploading;  // Getting memory may wait for an earlier batch's upload.
    if (maker_.spec().on_device) uploading.emplace(meters_.upload);
    ASSIGN_OR_RETURN(DraftBatch draft, maker_.Start(plan, stop));
    uploading.reset();
    auto job = std::make_unique<Job>(Job{std::move(plan), std::move(draft), groups});
    Job* const queued = job.get();
    {
      const std::lock_guard queuing(mutex_);
      jobs_.push_back(std::move(job));
    }
    for (int begin = 0; begin < std::max(groups, 1); begin += groups_per_task) {
      const int end = std::min(groups, begin + groups_per_task);
      // Each task starts once its own samples are there, so a batch need not hold all of its files at once.
      const std::span<const StepPlan::Row> rows = queued->plan.rows;
      for (const StepPlan::Row& row :
           maker_.in_pairs() && begin == 0 ? rows : rows.subspan(begin, end - begin)) {
        if (row.window >= loaded_windows && !AwaitWindow(row.window)) return absl::OkStatus();
        loaded_windows = std::max(loaded_windows, row.window + 1);
      }
      {
        const std::lock_guard counting(mutex_);
        ++unfinished_tasks_;
      }
      workers_.Post(priority,
                    [this, queued, begin, end](int worker) { FillGroups(*queued, begin, end, worker); });
    }
  }
}

// If the window lacks memory, tasks that end will free some. When none is left, it goes over the limit.
bool Pipeline::AwaitWindow(uint64_t window) {
  for (std::unique_lock lock(mutex_);;) {
    const int unfinished = unfinished_tasks_;
    lock.unlock();
    std::optional<BusyClock::Scope> starved(std::in_place, meters_.decode_starved);
    const Fetcher::Outcome outcome = fetcher_.WaitFor(window, /*at_any_cost=*/unfinished == 0);
    if (outcome != Fetcher::Outcome::kNoRoom) return outcome == Fetcher::Outcome::kLoaded;
    starved.reset();
    lock.lock();
    task_ended_.wait(lock, stop_.get_token(), [&] { return unfinished_tasks_ < unfinished; });
  }
}

void Pipeline::FillGroups(Job& job, int begin, int end, int worker) {
  const double start = Now();
  BatchMaker::Worker& state = worker_states_[worker];
  const absl::Status status = maker_.Fill(job.plan, begin, end, job.draft, state);
  const int rows = std::exchange(state.filled_rows, 0), on_device = std::exchange(state.device_images, 0);
  meters_.decoded_samples += rows;
  meters_.seek_point_samples += state.renderer->TakeSeekPointCount() + on_device;
  meters_.host_samples += rows - on_device;
  meters_.decode_seconds += Now() - start;

  std::unique_lock lock(mutex_);
  --unfinished_tasks_;
  task_ended_.notify_one();
  if (!status.ok() && begin < job.failed_at) {
    job.failed_at = begin;
    job.status = status;
  }
  std::ranges::move(std::exchange(state.bad_samples, {}), std::back_inserter(job.draft.batch.bad_samples));
  if ((job.unfilled -= end - begin) > 0) return;
  lock.unlock();
  Complete(job);
}

void Pipeline::Complete(Job& job) {
  std::ranges::sort(job.draft.batch.bad_samples, {}, &shardread::BadSample::row);
  const double start = Now();
  if (job.status.ok()) job.status = maker_.Publish(job.draft);
  meters_.decode_seconds += Now() - start;
  if (job.status.ok() && spec_.on_ready) spec_.on_ready(job.draft.batch);
  const std::lock_guard lock(mutex_);
  job.done = true;
  done_.notify_all();
}

}  // namespace shardpack
