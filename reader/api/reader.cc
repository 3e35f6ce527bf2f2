#include "shardread/reader.h"

#include <malloc.h>

#include <algorithm>
#include <limits>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/base/wait_notice.h"
#include "reader/api/access.h"
#include "reader/api/announcer.h"
#include "reader/api/backends.h"
#include "reader/api/collectives.h"
#include "reader/api/idle_watch.h"
#include "reader/api/stats_keeper.h"
#include "reader/cuda/cuda_device.h"
#include "reader/gpu/host_device.h"
#include "reader/pipeline/pipeline.h"
#include "reader/setup/memory_limit.h"

namespace shardread {

using namespace shardpack;

namespace {

constexpr double kWaitSliceSeconds = 0.25;

ReaderSetup MakeSetup(const std::vector<Source>& sources, const Options& options) {
  std::vector<SourceSpec> specs;
  specs.reserve(sources.size());
  for (const Source& source : sources)
    specs.push_back(SourceSpec::Of(Access::Stored(source.dataset), source));
  return ValueOrThrow(ReaderSetup::Make(std::move(specs), options));
}

// GPU 0 is also current on a thread that never chose, so only another one overrules the launcher.
absl::StatusOr<int> ChooseGpu(const Placement& placement) {
  ASSIGN_OR_RETURN(const int visible, CudaDeviceCount());
  const int current = CurrentCudaDevice();
  return current > 0 ? current : DefaultDevice(placement, visible);
}

class ReaderState {
 public:
  ReaderState(const std::vector<Source>& sources, const Options& options)
      : setup(MakeSetup(sources, options)),
        position(Position::Start(setup.plan, 0)),
        keeper(setup),
        memory_limit_(ValueOrThrow(ResolveMemoryLimit(options.memory_limit, setup.placement.world_size))) {
    if (options.device == shardread::Device::kCuda) {
      cuda_device = options.cuda_device ? *options.cuda_device : ValueOrThrow(ChooseGpu(setup.placement));
      device_ = ValueOrThrow(OpenCudaDevice(cuda_device));
    } else if (options.decode == DecodeOn::kCudaOnHost) {
      device_ = std::make_shared<HostDevice>();
    }
    maker_ = NewMaker(options.recipe);
  }

  static ReaderState& Of(const std::shared_ptr<void>& handle) {
    if (!handle) ThrowIfError(InvalidArgument("this reader was moved from"));
    auto& state = *static_cast<ReaderState*>(handle.get());
    if (state.owner_ != getpid()) {
      ThrowIfError(InvalidArgument("a reader does not survive a fork; make a new one in the child process"));
    }
    return state;
  }

  // Runs a call that may start, stop or use the pipeline.
  template <typename Call>
  static auto Use(const std::shared_ptr<void>& handle, const Call& call) {
    return AtBorder([&] {
      ReaderState& state = Of(handle);
      const std::unique_lock in_use = state.idle_watch_.Use();
      return call(state);
    });
  }

  const MemoryShares& memory() const { return maker_->memory(); }
  const FillSpec& fill_spec() const { return maker_->spec(); }

  uint64_t StepsIn(uint64_t epoch) const {
    if (!setup.plan.buckets) epoch = 0;
    if (!counted_ || counted_->first != epoch)
      counted_ = {epoch, Position::Start(setup.plan, epoch).end_step()};
    return counted_->second;
  }

  WaitNotice NoticeOfGroupWait(const char* place) const {
    const auto describe = [this, place] {
      return absl::StrFormat("the other ranks to join rank %d at %s", setup.placement.rank, place);
    };
    return {setup.log, describe, group_names_waits ? 0 : setup.options.warn_after_seconds};
  }

  // Returns the number of the new pass.
  uint64_t Begin(int64_t epoch) {
    if (epoch < 0) ThrowIfError(InvalidArgument("the epoch is %d, but must be 0 or more", epoch));
    const uint64_t wanted = epoch;
    const Position next =
        restored_ && wanted == position.epoch() ? position : Position::Start(setup.plan, wanted);
    if (setup.options.group) {
      const WaitNotice notice = NoticeOfGroupWait("the start of an epoch");
      ThrowIfError(CheckAgreement(*setup.options.group, setup, next));
    }
    if (!announcer_.has_announced()) announcer_.Announce(*maker_, position, StepsIn(wanted), cuda_device);
    if (restored_ && next.step() > 0) {
      setup.log(absl::StrFormat("rank %d resumes epoch %d after %d of its %d steps", setup.placement.rank,
                                epoch, next.step(), next.end_step()));
    }
    if (restored_ && wanted != position.epoch() && position.step() > 0 && !position.finished()) {
      setup.log(
          absl::StrFormat("epoch %d starts from its beginning, although step %d of epoch %d was restored",
                          epoch, position.step(), position.epoch()));
    }

    idle_watch_.BeginEpoch();
    // A reader that had to rest before this epoch will probably rest after it, and would read ahead in vain.
    stops_after_epoch_ = std::exchange(has_rested_, false) && position.finished();
    if (!(pipeline_ && position.finished() && pipeline_->ContinueWith(wanted))) {
      // A reader that evaluates after every fifth epoch will probably jump as far again.
      if (pipeline_ && position.finished() && wanted >= position.epoch()) stride_ = wanted - position.epoch();
      pipeline_.reset();
    }
    position = next;
    restored_ = false;
    keeper.Resume();
    StartPipeline();
    return ++pass_;
  }

  bool Wait(uint64_t pass, double seconds) {
    if (pass != pass_)
      ThrowIfError(InvalidArgument("these batches ended with the reader's next Epoch or LoadState"));
    if (ended_pass_ == pass) return true;
    keeper.BookTraining();
    if (position.finished()) {
      ended_pass_ = pass;
      return true;
    }
    StartPipeline();
    // In slices, so that a standstill is reported while it lasts.
    for (const double deadline = Now() + (seconds > 0 ? seconds : 0);;) {
      const bool ready = pipeline_->Wait(std::clamp(deadline - Now(), 0.0, kWaitSliceSeconds));
      keeper.BookWaiting(starting_);
      if (ready || Now() >= deadline) return ready;
    }
  }

  std::optional<Batch> Next(uint64_t pass) {
    Wait(pass, std::numeric_limits<double>::infinity());
    if (ended_pass_ == pass) return std::nullopt;
    absl::StatusOr<BatchData> batch = pipeline_->Take();
    starting_ = false;
    if (const absl::Status status = batch.ok() ? Accept(*batch) : batch.status(); !status.ok()) {
      pipeline_.reset();
      ThrowIfError(status);
    }
    position = batch->after;
    return Access::MakeBatch(OwnedByProcess(std::make_unique<const BatchData>(*std::move(batch))));
  }

  void Load(std::string_view state) {
    position = ValueOrThrow(setup.Restore(state));
    restored_ = true;
    pipeline_.reset();
    ++pass_;
  }

  void SetRecipe(const Recipe& recipe) {
    if (recipe.evaluation && setup.plan.last == Last::kDrop && !setup.options.last) {
      ThrowIfError(
          InvalidArgument("this reader drops the last batch, so an evaluation would miss samples; make a "
                          "second reader for it"));
    }
    std::unique_ptr<const BatchMaker> maker = NewMaker(recipe);
    pipeline_.reset();
    announcer_.NoteNewRecipe(maker_->spec().recipe, maker->spec().recipe);
    maker_ = std::move(maker);
  }

  const ReaderSetup setup;
  Position position;
  StatsKeeper keeper;
  int cuda_device = -1;
  bool is_decoded_later = false;
  bool group_names_waits = false;
  std::function<void(const BatchData&)> on_ready;

 private:
  std::unique_ptr<const BatchMaker> NewMaker(const Recipe& recipe) const {
    FillSpec spec = ValueOrThrow(setup.FillSpecFor(recipe));
    const bool reads = !setup.options.plan_only;
    spec.memory_limit = memory_limit_;
    spec.window_bytes = reads ? OwnWindowBytes(setup.plan) : 0;
    spec.threads = setup.threads;
    Backend backend = BackendFor(spec, device_);
    return ValueOrThrow(BatchMaker::Make(std::move(spec), std::move(backend), setup.options.batch_size,
                                         reads ? MeanSampleBytes(*setup.plan.population) : 0, maker_.get()));
  }

  void StartPipeline() {
    if (pipeline_ || position.finished()) return;
    PipelineSpec spec{setup.plan, setup.FetchOptionsFor(maker_->spec(), is_decoded_later),
                      static_cast<uint64_t>(setup.options.planned_epochs), stride_, on_ready};
    if (stops_after_epoch_) spec.planned_epochs = position.epoch() + 1;
    pipeline_ = std::make_unique<Pipeline>(std::move(spec), *maker_, keeper.meters(), position);
    starting_ = true;
  }

  void Rest() {
    has_rested_ = true;
    pipeline_.reset();
    maker_->Rest();
    malloc_trim(0);
  }

  // Bad samples are counted here, in the order of delivery, so that those that were only read ahead do not
  // count.
  absl::Status Accept(BatchData& batch) {
    if (const int64_t left = setup.options.max_bad_samples - bad_samples_;
        std::ssize(batch.bad_samples) > left) {
      return Damaged("rank %d has met more than the %s allowed: %s", setup.placement.rank,
                     Quantity(setup.options.max_bad_samples, "bad sample"), batch.bad_samples[left].reason);
    }
    batch.cuda_device = cuda_device;
    for (const NamedTensor& tensor : batch.tensors)
      RETURN_IF_ERROR(tensor.memory->UseOn(setup.options.stream));
    for (const BadSample& bad : batch.bad_samples) {
      setup.log(absl::StrFormat("rank %d replaced bad sample %d (%d of %d allowed) with sample %d: %s",
                                setup.placement.rank, bad.id, ++bad_samples_, setup.options.max_bad_samples,
                                batch.ids[bad.row], bad.reason));
    }
    keeper.CountBatch(batch.valid, batch.bad_samples.size());
    announcer_.WarnIfKeptOnCpu(maker_->spec().recipe, keeper.meters());
    return absl::OkStatus();
  }

  const uint64_t memory_limit_;
  const pid_t owner_ = getpid();
  std::shared_ptr<shardpack::Device> device_;  // Null on the host.
  std::unique_ptr<const BatchMaker> maker_;
  std::unique_ptr<Pipeline> pipeline_;
  uint64_t pass_ = 0, ended_pass_ = 0, stride_ = 1;
  int64_t bad_samples_ = 0;
  mutable std::optional<std::pair<uint64_t, uint64_t>> counted_;  // An epoch and its steps.
  Announcer announcer_{setup};
  bool restored_ = false, starting_ = false;
  bool has_rested_ = false, stops_after_epoch_ = false;
  // Last, so that its thread ends first.
  IdleWatch idle_watch_{[this] { return position.finished(); }, [this] { Rest(); }};
};

}  // namespace

const Position& Access::PositionOf(const Reader& reader) { return ReaderState::Of(reader.state_).position; }

int64_t Access::StepsIn(const Reader& reader, uint64_t epoch) {
  return AtBorder([&] { return ReaderState::Of(reader.state_).StepsIn(epoch); });
}

void Access::LetGroupNameWaits(Reader& reader) { ReaderState::Of(reader.state_).group_names_waits = true; }

void Access::WantSeekPoints(Reader& reader, bool wanted) {
  ReaderState::Of(reader.state_).is_decoded_later = wanted;
}

void Access::WatchBatches(Reader& reader, std::function<void(const BatchData&)> watch) {
  ReaderState::Of(reader.state_).on_ready = std::move(watch);
}

Substitutes Access::SubstitutesOf(const Reader& reader) {
  const ReaderState& state = ReaderState::Of(reader.state_);
  return {state.fill_spec(), state.position};
}

void Access::CheckRecipe(const Recipe& recipe) { ThrowIfError(CheckedRecipe::Make(recipe, 1).status()); }

uint64_t Access::WorkerMemoryOf(const Reader& reader) {
  return ReaderState::Of(reader.state_).memory().decoding;
}

std::optional<Batch> Batches::Next() {
  return ReaderState::Use(reader_, [&](ReaderState& state) { return state.Next(pass_); });
}

bool Batches::Wait(double seconds) {
  return ReaderState::Use(reader_, [&](ReaderState& state) { return state.Wait(pass_, seconds); });
}

Reader::Reader(const Source& source, const Options& options) : Reader(std::vector<Source>{source}, options) {}

Reader::Reader(const std::vector<Source>& sources, const Options& options)
    : state_(AtBorder([&] { return OwnedByProcess(std::make_unique<ReaderState>(sources, options)); })) {}

Batches Reader::Epoch(int64_t epoch) {
  ReaderState& state = ReaderState::Of(state_);
  Batches batches;
  batches.reader_ = state_;
  batches.pass_ = ReaderState::Use(state_, [&](ReaderState& used) { return used.Begin(epoch); });
  batches.start_step_ = state.position.step();
  batches.end_step_ = state.position.end_step();
  return batches;
}

int64_t Reader::steps() const { return Access::StepsIn(*this, epoch()); }
int64_t Reader::epoch_samples() const { return EpochSamples(*ReaderState::Of(state_).setup.plan.population); }
int Reader::rank() const { return ReaderState::Of(state_).setup.placement.rank; }
int Reader::world_size() const { return ReaderState::Of(state_).setup.placement.world_size; }
int Reader::cuda_device() const { return ReaderState::Of(state_).cuda_device; }
const std::vector<std::string>& Reader::classes() const {
  return ReaderState::Of(state_).setup.labels.classes;
}
std::string Reader::SaveState() const { return ReaderState::Of(state_).position.Save(); }
Stats Reader::stats() const { return ReaderState::Of(state_).keeper.Snapshot(); }

const std::vector<std::string>& Reader::multi_hot_values(const std::string& output) const {
  const std::vector<CheckedOutput>& outputs = ReaderState::Of(state_).setup.outputs.outputs;
  const auto found = std::ranges::find(outputs, output, &Output::name);
  if (found == outputs.end() || found->kind != Output::Kind::kMultiHot)
    ThrowIfError(InvalidArgument("this reader has no multi-hot output '%s'", Printable(output)));
  return found->values;
}

int64_t Reader::epoch() const {
  const Position& position = ReaderState::Of(state_).position;
  return position.epoch() + position.finished();
}

void Reader::SetRecipe(const Recipe& recipe) {
  ReaderState::Use(state_, [&](ReaderState& state) { state.SetRecipe(recipe); });
}

void Reader::LoadState(std::string_view state) {
  ReaderState::Use(state_, [&](ReaderState& used) { used.Load(state); });
}

GroupStats Reader::GatherStats() const {
  const std::optional<Group>& group = ReaderState::Of(state_).setup.options.group;
  if (!group) ThrowIfError(InvalidArgument("GatherStats needs Options::group"));
  const WaitNotice notice = ReaderState::Of(state_).NoticeOfGroupWait("GatherStats");
  return ValueOrThrow(shardpack::GatherStats(*group, stats()));
}

}  // namespace shardread
