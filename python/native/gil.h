// Blocking without the GIL. No thread of ours ever asks for it: only Python's own threads take it back.
#pragma once

#include <nanobind/nanobind.h>

#include <functional>
#include <memory>
#include <optional>

namespace shardpack::python {

// Unlike nanobind's, this does not abort the process when a daemon thread returns after the interpreter's
// end.
class ReleasedGil {
 public:
  ReleasedGil() : thread_(PyEval_SaveThread()) {}
  ReleasedGil(const ReleasedGil&) = delete;
  ReleasedGil& operator=(const ReleasedGil&) = delete;
  ~ReleasedGil();

 private:
  PyThreadState* thread_;
};

template <typename Work>
auto WithoutGil(Work work) {
  const ReleasedGil released;
  return work();
}

// Runs `work` on a thread of its own, and waits without the GIL. If a signal's handler raises, as for
// Ctrl-C, so does this, and the work goes on unheeded: it must own all that it uses, and no Python object.
void RunInterruptibly(std::function<void()> work);

template <typename Work>
auto Interruptibly(Work work) {
  const auto result = std::make_shared<std::optional<decltype(work())>>();
  RunInterruptibly([result, work = std::move(work)] { result->emplace(work()); });
  return std::move(**result);
}

}  // namespace shardpack::python
