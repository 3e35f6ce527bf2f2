// serial_time DATASET: the time for each image of the train recipe that more cores cannot shorten. That is
// all CPU time of the threads that exist only once, and what the others spend under a mutex or in free().
//
// It is an upper bound, since it adds up what in fact overlaps.
#include <dlfcn.h>
#include <malloc.h>
#include <pthread.h>
#include <sys/prctl.h>

#include <atomic>
#include <cstdio>
#include <ctime>
#include <filesystem>
#include <fstream>
#include <string>

#include "shardread/reader.h"

namespace {

std::atomic<int64_t> locked_nanoseconds = 0, freeing_nanoseconds = 0, clock_nanoseconds = 0;
thread_local int locks_held = 0;
thread_local int64_t locked_since = 0;

// Unlike the wall clock, this stands still while another thread has the core.
int64_t ThreadNanoseconds() {
  timespec time{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
  return time.tv_sec * 1'000'000'000 + time.tv_nsec;
}

bool IsOneOfMany(std::string_view thread) { return thread == "shardread-work" || thread == "shardread-io"; }

bool IsTimedHere() {
  thread_local char name[16] = "";
  if (name[0] == 0) prctl(PR_GET_NAME, name);
  return IsOneOfMany(name);
}

void NoteLocked() {
  if (IsTimedHere() && locks_held++ == 0) locked_since = ThreadNanoseconds();
}

void NoteUnlocking() {
  if (locks_held > 0 && --locks_held == 0)
    locked_nanoseconds += ThreadNanoseconds() - locked_since - clock_nanoseconds;
}

template <typename Function>
Function* Real(const char* name) {
  return reinterpret_cast<Function*>(dlsym(RTLD_NEXT, name));
}

int64_t NanosecondsOfSingleThreads() {
  int64_t total = 0;
  for (const auto& task : std::filesystem::directory_iterator("/proc/self/task")) {
    std::string name;
    int64_t own = 0;
    if (std::ifstream(task.path() / "comm") >> name && std::ifstream(task.path() / "schedstat") >> own &&
        !IsOneOfMany(name))
      total += own;
  }
  return total;
}

}  // namespace

// These stand in for libc's own.
#pragma GCC visibility push(default)
extern "C" {

int pthread_mutex_lock(pthread_mutex_t* mutex) noexcept {
  static const auto real = Real<int(pthread_mutex_t*)>("pthread_mutex_lock");
  const int result = real(mutex);
  NoteLocked();
  return result;
}

int pthread_mutex_unlock(pthread_mutex_t* mutex) noexcept {
  static const auto real = Real<int(pthread_mutex_t*)>("pthread_mutex_unlock");
  NoteUnlocking();
  return real(mutex);
}

int pthread_cond_wait(pthread_cond_t* cond, pthread_mutex_t* mutex) {
  static const auto real = Real<int(pthread_cond_t*, pthread_mutex_t*)>("pthread_cond_wait");
  NoteUnlocking();
  const int result = real(cond, mutex);
  NoteLocked();
  return result;
}

void __libc_free(void*);  // NOLINT(bugprone-reserved-identifier)

// A large block goes back to its heap under that heap's lock, and all samples come from one heap.
void free(void* ptr) noexcept {
  if (malloc_usable_size(ptr) < 1024 || locks_held > 0 || !IsTimedHere()) return __libc_free(ptr);
  const int64_t start = ThreadNanoseconds();
  __libc_free(ptr);
  freeing_nanoseconds += ThreadNanoseconds() - start - clock_nanoseconds;
}
}
#pragma GCC visibility pop

int main(int count, char** arguments) try {
  constexpr int kWarmEpochs = 2, kEpochs = 6, kClockTrials = 10'000;
  if (count != 2) throw std::invalid_argument("usage: serial_time DATASET");
  const int64_t start = ThreadNanoseconds();
  for (int i = 0; i < kClockTrials; ++i) clock_nanoseconds = (ThreadNanoseconds() - start) / (i + 1);

  shardread::Reader reader(shardread::Dataset::Open(arguments[1]),
                           {.recipe = shardread::Recipe::Train(), .dtype = shardread::DType::kUint8});
  double images = 0;
  int64_t single = 0;
  for (int epoch = 0; epoch < kWarmEpochs + kEpochs; ++epoch) {
    if (epoch == kWarmEpochs) {
      images = locked_nanoseconds = freeing_nanoseconds = 0;
      single = NanosecondsOfSingleThreads();
    }
    for (const shardread::Batch& batch : reader.Epoch(epoch)) images += batch.size();
  }
  std::printf("{\"on single threads\": %.2f, \"under a mutex\": %.2f, \"in free\": %.2f}\n",
              (NanosecondsOfSingleThreads() - single) / images / 1e3, locked_nanoseconds / images / 1e3,
              freeing_nanoseconds / images / 1e3);
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
