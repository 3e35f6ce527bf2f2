#include "reader/fetch/fetcher.h"

#include <algorithm>
#include <numeric>

#include "common/base/parallel.h"

namespace shardpack {
namespace {

// What a sample takes beyond its bytes, which matters when samples are tiny.
constexpr uint64_t kSampleOverheadBytes = 512;

// Only so much of storage's idle time is saved up for seek points.
constexpr double kMostSpareSeconds = 1;
// Until the first image is decoded: about libjpeg-turbo's, for a training crop.
constexpr double kAssumedDecodeSecondsPerByte = 1e-8;

// Earlier windows go first, and within a window, planning goes before reading.
uint64_t PlanningPriority(uint64_t window) { return 2 * window; }
uint64_t ReadingPriority(uint64_t window) { return 2 * window + 1; }

ReadShape WidestShape(const Datasets& datasets) {
  ReadShape widest{.streams = 0};
  for (const auto& dataset : datasets) {
    if (const ReadShape shape = dataset->storage().InitialShape(); shape.streams > widest.streams)
      widest = shape;
  }
  return widest;
}

// A read is charged for what its samples will take once they are unpacked.
uint64_t Charge(const SampleRead::Wanted& sample, const SampleRead& read) {
  return kSampleOverheadBytes + UnpackedBytes(sample, *read.index);
}

}  // namespace

FetchedSample Share(absl::StatusOr<LoadedSample> sample) {
  if (!sample.ok()) return std::move(sample).status();
  return std::make_shared<const LoadedSample>(*std::move(sample));
}

Fetcher::Fetcher(FetchOptions options, WorkerPool& workers, Meters& meters, std::stop_token stop,
                 const WorkerPool::OnFailure& on_failure)
    : options_(std::move(options)),
      workers_(workers),
      meters_(meters),
      context_{std::move(stop), &meters.traffic},
      budget_(options_.read_ahead_bytes, [this, on_failure] { OnRoom(on_failure); }),
      buffers_(options_.buffer_bytes / 3),
      decoders_(options_.threads),
      tuner_(WidestShape(options_.datasets), options_.buffer_bytes / 3 * 2),
      allocator_(1, "shardread-alloc", on_failure),
      readers_(tuner_.streams(), "shardread-io", on_failure) {
  meters_.streams = tuner_.streams();
}

Fetcher::Window Fetcher::Submit(const std::vector<Draw>& draws, const std::vector<uint64_t>& seeds) {
  std::vector<uint32_t> by_place(draws.size());
  std::iota(by_place.begin(), by_place.end(), 0);
  std::sort(by_place.begin(), by_place.end(), [&](uint32_t a, uint32_t b) { return draws[a] < draws[b]; });

  Window window{.slots = Slots(draws.size())};
  std::map<std::pair<uint32_t, uint32_t>, Slots> by_shard;
  size_t distinct = 0;
  for (const uint32_t position : by_place) {
    const Draw& draw = draws[position];
    Slots& slots = by_shard[{draw.source, draw.shard}];
    if (slots.empty() || slots.back()->sample_ != draw.sample) {
      slots.push_back(std::make_shared<Slot>(draw.sample));
      ++distinct;
    }
    ++slots.back()->deliveries_;
    if (options_.fields.frames) slots.back()->seeds_.push_back(seeds[position]);
    window.slots[position] = slots.back();
  }

  const std::lock_guard lock(mutex_);
  window.number = next_window_++;
  if (distinct > 0) unloaded_[window.number] = distinct;
  unstarted_ += distinct;
  for (auto& entry : by_shard) {
    readers_.Post(PlanningPriority(window.number),
                  [this, number = window.number, place = entry.first, slots = std::move(entry.second)](int) {
                    PlanShard(number, place.first, place.second, slots);
                  });
  }
  return window;
}

void Fetcher::PlanShard(uint64_t window, uint32_t source, uint32_t shard, const Slots& slots) {
  std::map<RequestOrder, std::shared_ptr<Request>> requests;
  const absl::Status status = OnStorage(source, [&](StoredDataset& dataset) -> absl::Status {
    ASSIGN_OR_RETURN(const auto index, dataset.Index(shard, context_));
    std::vector<uint32_t> samples;
    std::vector<std::vector<uint64_t>> seeds;
    for (const auto& slot : slots) {
      samples.push_back(slot->sample_);
      if (options_.fields.frames) seeds.push_back(std::move(slot->seeds_));
    }
    std::unique_lock lock(mutex_);
    const uint64_t request_bytes = tuner_.request_bytes();
    lock.unlock();
    const Gaps gaps = dataset.is_remote() ? Gaps::kAllShortOnes : Gaps::kWithinBudget;
    std::vector<SampleRead> reads =
        PlanReads(shard, index, samples, options_.fields, request_bytes, gaps, seeds);
    RETURN_IF_ERROR(AddCells(dataset, reads, options_.fields, context_));
    auto next = slots.begin();
    for (SampleRead& read : reads) {
      Slots own(next, next + read.samples.size());
      next += own.size();
      const RequestOrder order{window, source, shard, own.front()->sample_};
      uint64_t charge = 0;
      for (const SampleRead::Wanted& sample : read.samples) charge += Charge(sample, read);
      requests[order] =
          std::make_shared<Request>(Request{window, source, std::move(read), std::move(own), charge});
    }
    return absl::OkStatus();
  });
  const std::lock_guard lock(mutex_);
  if (status.ok()) {
    waiting_.merge(requests);
    Admit();
    return;
  }
  for (const auto& slot : slots) slot->result_ = status;
  unstarted_ -= slots.size();
  MarkLoaded(window, slots.size());
  changed_.notify_all();
}

// Once a read has run out of time, the others fail with it. Each waiting out its own deadline in turn
// would take many times as long as the trainer's other ranks are prepared to wait.
absl::Status Fetcher::OnStorage(uint32_t source, const std::function<absl::Status(StoredDataset&)>& action) {
  std::unique_lock lock(mutex_);
  if (const auto outage = outages_.find(source); outage != outages_.end()) return outage->second;
  lock.unlock();
  const BusyClock::Scope busy(meters_.storage);
  absl::Status status = action(*options_.datasets[source]);
  lock.lock();
  if (Timeout.Matches(status)) outages_.try_emplace(source, status);
  return status;
}

void Fetcher::Admit() {
  bool blocked = false;
  while (!waiting_.empty() && !context_.stop.stop_requested()) {
    const std::shared_ptr<Request> request = waiting_.begin()->second;
    if (bytes_in_flight_ > 0 && bytes_in_flight_ + request->read.bytes > tuner_.bytes_in_flight()) break;
    uint64_t overdraft = 0;
    if (request->window < urgent_before_) overdraft = options_.sample_bytes - options_.read_ahead_bytes;
    if (request->window < forced_before_) overdraft = UINT64_MAX;
    std::optional<ReadBudget::Lease> lease = budget_.TryTake(request->charge, overdraft);
    blocked = !lease;
    if (blocked && request->window < urgent_before_) changed_.notify_all();
    if (blocked) break;
    waiting_.erase(waiting_.begin());
    for (size_t i = 0; i < request->slots.size(); ++i)
      request->slots[i]->lease_ = lease->Split(Charge(request->read.samples[i], request->read));
    bytes_in_flight_ += request->read.bytes;

    unstarted_ -= request->slots.size();
    readers_.Post(ReadingPriority(request->window), [this, request](int) { Read(request); });
    changed_.notify_all();
  }
  const double now = Now();
  if (is_idle_) spare_seconds_ = std::min(kMostSpareSeconds, spare_seconds_ + now - admitted_at_);
  // While reads are under way, storage is busy even if the next has to wait for memory.
  is_idle_ = blocked && bytes_in_flight_ == 0;
  admitted_at_ = now;
  if (blocked != std::exchange(blocked_, blocked))
    blocked ? meters_.storage_blocked.Start() : meters_.storage_blocked.Stop();
}

void Fetcher::Read(const std::shared_ptr<Request>& request) {
  std::unique_lock lock(mutex_);
  const StreamTuner::Ticket ticket = tuner_.Begin(Now());
  lock.unlock();
  double seek_seconds = 0;
  const absl::Status status = OnStorage(request->source, [&](StoredDataset& dataset) -> absl::Status {
    RETURN_IF_ERROR(Fetch(dataset, request->read, buffers_.Take(request->read.bytes), context_));
    const double start = Now();
    if (SeekPointsPay(*request)) FetchSeekPoints(dataset, request->read, context_);
    seek_seconds = Now() - start;
    return absl::OkStatus();
  });
  lock.lock();
  spare_seconds_ = std::max(0.0, spare_seconds_ - seek_seconds / tuner_.streams());
  const bool backlog = readers_.waiting() > 0 || (!waiting_.empty() && !blocked_);
  tuner_.End(ticket, Now(), request->read.bytes, status.ok() && backlog);
  if (meters_.streams.exchange(tuner_.streams()) != tuner_.streams()) readers_.SetLimit(tuner_.streams());
  lock.unlock();
  if (!status.ok()) return Finish(*request, status);
  allocator_.Post(0, [this, request](int) { Allocate(request); });
}

void Fetcher::Allocate(const std::shared_ptr<Request>& request) {
  request->blocks = AllocateSamples(request->read);
  workers_.Post(options_.unpack_priority, [this, request](int worker) { UnpackRequest(*request, worker); });
}

// Seek points cost a request, which on a disk is two seeks, and they save only time in decoding. So they are
// not fetched while storage is the slower of the two, except in time that it would have been idle.
bool Fetcher::SeekPointsPay(const Request& request) {
  if (options_.seek_points != SeekPointUse::kWhereItPays)
    return options_.seek_points == SeekPointUse::kAlways;
  // With a cache they are fetched once and used in every epoch.
  if (options_.datasets[request.source]->has_cache()) return true;
  std::unique_lock lock(mutex_);
  if (spare_seconds_ > 0) return true;
  const double best_rate = tuner_.best_rate();
  lock.unlock();
  double deliveries = 0;
  for (const auto& slot : request.slots) deliveries += slot->deliveries_;
  const double bytes = request.read.bytes, decoded = meters_.decoded_samples;
  // A server that is never idle may still have streams to spare. The tuner's rate is rough, so only half of
  // it counts.
  const double rate =
      std::max(best_rate / 2, meters_.traffic.origin_bytes / std::max(1e-9, meters_.storage.seconds()));
  const double decode_seconds =
      decoded > 0 ? deliveries * meters_.decode_seconds / decoded : bytes * kAssumedDecodeSecondsPerByte;
  return bytes < rate * decode_seconds / options_.threads;
}

void Fetcher::UnpackRequest(Request& request, int worker) {
  const double start = Now();
  if (!decoders_[worker]) decoders_[worker] = std::make_unique<ChunkDecoder>();
  auto samples = Unpack(*options_.datasets[request.source], request.read, std::move(request.blocks),
                        options_.salvage, *decoders_[worker]);
  int64_t deliveries = 0;
  for (size_t i = 0; i < samples.size(); ++i) {
    deliveries += request.slots[i]->deliveries_;
    request.slots[i]->result_ = Share(std::move(samples[i]));
  }
  meters_.fetched_samples += deliveries;
  meters_.unpack_seconds += Now() - start;
  Finish(request, absl::OkStatus());
}

void Fetcher::Finish(Request& request, const absl::Status& status) {
  if (!status.ok()) {
    for (const auto& slot : request.slots) slot->result_ = status;
  }
  request.read.buffer = request.read.seek_buffer = nullptr;
  const size_t count = std::exchange(request.slots, {}).size();
  const std::lock_guard lock(mutex_);
  bytes_in_flight_ -= request.read.bytes;

  MarkLoaded(request.window, count);
  Admit();
}

void Fetcher::MarkLoaded(uint64_t window, size_t slots) {
  if ((unloaded_[window] -= slots) > 0) return;
  unloaded_.erase(window);
  changed_.notify_all();
}

// This runs in a slot's destructor, perhaps under the lock, so it leaves the work to another thread.
void Fetcher::OnRoom(const WorkerPool::OnFailure& on_failure) {
  const absl::Status status = Guarded([&] {
    allocator_.Post(0, [this](int) {
      const std::lock_guard lock(mutex_);
      Admit();
    });
    return absl::OkStatus();
  });
  if (!status.ok()) on_failure(status);
}

bool Fetcher::WaitForAppetite(uint64_t samples) {
  std::unique_lock lock(mutex_);
  changed_.wait(lock, context_.stop, [&] { return unstarted_ < samples; });
  return !context_.stop.stop_requested();
}

Fetcher::Outcome Fetcher::WaitFor(uint64_t window, bool at_any_cost) {
  std::unique_lock lock(mutex_);
  urgent_before_ = std::max(urgent_before_, window + 1);
  if (at_any_cost) forced_before_ = std::max(forced_before_, window + 1);
  Admit();
  const auto is_loaded = [&] { return unloaded_.empty() || unloaded_.begin()->first > window; };
  changed_.wait(lock, context_.stop,
                [&] { return is_loaded() || (blocked_ && waiting_.begin()->second->window <= window); });
  if (context_.stop.stop_requested()) return Outcome::kStopped;
  return is_loaded() ? Outcome::kLoaded : Outcome::kNoRoom;
}

void Fetcher::Stop() {
  readers_.Stop();
  allocator_.Stop();
  const std::lock_guard lock(mutex_);
  Admit();  // It admits nothing now, but stops the clock of a blocked read.
}

}  // namespace shardpack
