#include "python/native/reader.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/pair.h>
#include <nanobind/stl/shared_ptr.h>
#include <nanobind/stl/string.h>
#include <unistd.h>

#include <chrono>
#include <cstring>
#include <set>
#include <thread>

#include "common/base/launcher.h"
#include "common/base/text.h"
#include "python/native/batch.h"
#include "python/native/errors.h"
#include "python/native/gil.h"
#include "python/native/lists.h"
#include "python/native/log_queue.h"
#include "python/native/options.h"
#include "python/native/recipe.h"
#include "python/native/stats.h"
#include "python/native/text.h"
#include "reader/api/access.h"

namespace shardpack::python {

namespace nb = nanobind;
using namespace nb::literals;

namespace {

// The Python function that the group calls during this thread's Reader::Epoch. A reader never owns one, so
// it can be destroyed without the GIL.
thread_local nb::handle current_gather;

void AllGather(int ranks, const void* own, void* all, size_t bytes) {
  const nb::gil_scoped_acquire gil;
  const auto gathered = nb::cast<nb::bytes>(current_gather(nb::bytes(own, bytes)));
  if (gathered.size() != bytes * ranks) {
    ThrowIfError(Mismatch("the group no longer has %d ranks; make a new loader", ranks));
  }
  std::memcpy(all, gathered.data(), gathered.size());
}

struct Session {
  std::mutex in_use;
  std::optional<shardread::Reader> reader;
  std::optional<shardread::Batches> batches;

  shardread::Batches& Begun() {
    if (!batches) ThrowIfError(InvalidArgument("no epoch has begun"));
    return *batches;
  }
};

// The Python Reader. The GIL guards its members, and the set of live handles.
class ReaderHandle {
 public:
  ReaderHandle(nb::handle sources, nb::handle options, nb::handle recipe, bool grouped, bool queue_log) {
    shardread::Options to = ToOptions(options);
    to.recipe = ToRecipe(recipe);
    if (queue_log) to.log = [lines = lines_](const std::string& line) { lines->Add(line); };
    if (grouped) {
      const int ranks = to.world_size.value_or(1);
      to.group = {to.rank.value_or(0), ranks, std::bind_front(AllGather, ranks)};
    }
    const auto flush_logs = [&] {
      for (const nb::handle source : sources) source.attr("dataset").attr("_native").attr("flush_log")();
    };
    session_->reader =
        Interruptibly([list = ToSources(sources), to] { return shardread::Reader(list, to); }, flush_logs);
    shardread::Access::LetGroupNameWaits(*session_->reader);
    Live().insert(this);
  }
  ReaderHandle(const ReaderHandle&) = delete;
  ReaderHandle& operator=(const ReaderHandle&) = delete;

  ~ReaderHandle() {
    Live().erase(this);
    Close();
  }

  void Close() {
    std::shared_ptr<Session> session = std::move(session_);
    WithoutGil([&] { session.reset(); });
  }

  // For calls that never block and change nothing.
  const shardread::Reader& reader() const {
    if (!session_ || !session_->reader)
      throw shardread::Error(shardread::ErrorCode::kInvalidArgument, "this loader is closed");
    return *session_->reader;
  }

  // Runs `work` without the GIL, on one thread at a time.
  template <typename Work>
  auto Use(Work work) {
    reader().rank();  // Throws in a forked child, before taking a lock that the parent may have held.
    std::shared_ptr<Session> kept = session_;
    return WithoutGil([&] {
      const std::shared_ptr<Session> session = std::move(kept);
      const std::unique_lock lock(session->in_use, std::try_to_lock);
      if (!lock || !session->reader) ThrowIfError(InvalidArgument("this loader is in use by another call"));
      return work(*session->reader, *session);
    });
  }

  nb::list TakeLog() {
    nb::list lines;
    for (const std::string& line : lines_->Take()) lines.append(ToMessage(line));
    return lines;
  }

  // Stops the readers that outlive the interpreter, such as a daemon thread's, before the libraries that
  // their threads use are torn down.
  static void StopAll() {
    constexpr int kTries = 100;
    for (const ReaderHandle* handle : Live()) {
      if (!handle->session_ || handle->owner_ != getpid()) continue;
      Session& session = *handle->session_;
      std::unique_lock lock(session.in_use, std::defer_lock);
      for (int tries = 0; tries < kTries && !lock.try_lock(); ++tries) {
        std::this_thread::sleep_for(std::chrono::milliseconds(10));
      }
      if (!lock) continue;
      session.batches.reset();
      session.reader.reset();
    }
  }

 private:
  static std::set<const ReaderHandle*>& Live() {
    static auto& live = *new std::set<const ReaderHandle*>;
    return live;
  }

  const pid_t owner_ = getpid();
  const std::shared_ptr<LogQueue> lines_ = std::make_shared<LogQueue>();
  std::shared_ptr<Session> session_ = std::make_shared<Session>();
};

std::pair<int64_t, int64_t> Begin(ReaderHandle& self, int64_t epoch, nb::handle gather) {
  current_gather = gather;
  return self.Use([&](shardread::Reader& reader, Session& session) {
    const shardread::Batches& batches = session.batches.emplace(reader.Epoch(epoch));
    return std::pair(batches.start_step(), batches.end_step());
  });
}

bool Wait(ReaderHandle& self, double seconds) {
  return self.Use([&](shardread::Reader&, Session& session) { return session.Begun().Wait(seconds); });
}

std::optional<BatchHandle> Next(ReaderHandle& self) {
  auto batch = self.Use([](shardread::Reader&, Session& session) { return session.Begun().Next(); });
  if (!batch) return std::nullopt;
  return BatchHandle{std::make_shared<const shardread::Batch>(*std::move(batch))};
}

void SetRecipe(ReaderHandle& self, nb::handle recipe) {
  self.Use([to = ToRecipe(recipe)](shardread::Reader& reader, Session&) { reader.SetRecipe(to); });
}

nb::tuple PositionOf(ReaderHandle& self) {
  return ToTuple(
      self.Use([](shardread::Reader& reader, Session&) { return shardread::Access::PositionOf(reader); }));
}

void LoadState(ReaderHandle& self, const std::string& state) {
  self.Use([&](shardread::Reader& reader, Session&) { reader.LoadState(state); });
}

std::shared_ptr<UpcomingLists> WatchLists(ReaderHandle& self) {
  auto lists = OwnedByProcess(std::make_unique<UpcomingLists>());
  self.Use([&](shardread::Reader& reader, Session&) {
    shardread::Access::WatchBatches(reader, std::bind_front(&UpcomingLists::Add, lists));
  });
  return lists;
}

void BindSubstitutes(nb::module_& module) {
  nb::class_<Substitutes>(module, "Substitutes")
      .def(
          "choose",
          [](const Substitutes& self, uint32_t source, uint64_t id, uint32_t attempt) {
            const Substitutes::Choice choice = self.For(source, id, attempt);
            return nb::make_tuple(choice.source, choice.id, choice.seed);
          },
          "source"_a, "id"_a, "attempt"_a)
      .def("label", &Substitutes::Label, "source"_a, "own"_a);
  module.attr("MAX_SUBSTITUTES") = kMaxSubstitutes;
}

}  // namespace

void BindReader(nb::module_& module) {
  using Self = const ReaderHandle&;
  nb::class_<ReaderHandle>(module, "Reader")
      .def(nb::init<nb::handle, nb::handle, nb::handle, bool, bool>(), "sources"_a, "options"_a,
           "recipe"_a.none(), "grouped"_a, "queue_log"_a)
      .def(
          "steps_in",
          [](ReaderHandle& self, int64_t epoch) {
            return self.Use([&](shardread::Reader& reader, Session&) {
              return shardread::Access::StepsIn(reader, epoch);
            });
          },
          "epoch"_a)
      .def_prop_ro("epoch_samples", [](Self self) { return self.reader().epoch_samples(); })
      .def_prop_ro("rank", [](Self self) { return self.reader().rank(); })
      .def_prop_ro("world_size", [](Self self) { return self.reader().world_size(); })
      .def_prop_ro("worker_memory",
                   [](Self self) { return shardread::Access::WorkerMemoryOf(self.reader()); })
      .def_prop_ro("classes", [](Self self) { return ToTexts(self.reader().classes()); })
      .def(
          "want_seek_points",
          [](ReaderHandle& self, bool wanted) {
            self.Use([&](shardread::Reader& reader, Session&) {
              shardread::Access::WantSeekPoints(reader, wanted);
            });
          },
          "wanted"_a)
      .def(
          "values",
          [](Self self, nb::handle output) {
            return ToTexts(self.reader().multi_hot_values(FromText(output)));
          },
          "output"_a)
      .def("substitutes", [](Self self) { return shardread::Access::SubstitutesOf(self.reader()); })
      .def("watch_lists", WatchLists)
      .def("begin", Begin, "epoch"_a, "gather"_a.none())
      .def("wait", Wait, "seconds"_a)
      .def("next", Next)
      .def("set_recipe", SetRecipe, "recipe"_a)
      .def("position", PositionOf)
      .def("load_state", LoadState, "state"_a)
      .def("stats", [](Self self) { return ToDict(self.reader().stats()); })
      .def("take_log", &ReaderHandle::TakeLog)
      .def("close", &ReaderHandle::Close);
  BindSubstitutes(module);
  module.def("launched_ranks", [] {
    const Placement placement = ValueOrThrow(DetectPlacement(GetEnv));
    return std::pair(placement.world_size, placement.local_size);
  });
  module.def("check_recipe", [](nb::handle recipe) { shardread::Access::CheckRecipe(ToRecipe(recipe)); });
  Py_AtExit(ReaderHandle::StopAll);
}

}  // namespace shardpack::python
