#include "reader/batch/pages.h"

#include <sys/mman.h>
#include <unistd.h>

#include <cerrno>
#include <system_error>

#include "common/base/bytes.h"
#include "common/base/units.h"

namespace shardpack {

void Unmap::operator()(uint8_t* start) const { munmap(start, bytes); }

absl::StatusOr<Pages> MapPages(size_t bytes) {
  constexpr size_t kHugePage = 2 * kMiB;
  const auto page = static_cast<size_t>(sysconf(_SC_PAGESIZE));
  const size_t length = CeilDiv(bytes, page) * page;
  // Huge pages need an aligned start, so map too much and trim both ends.
  const size_t margin = length >= kHugePage ? kHugePage : 0;
  void* mapped = mmap(nullptr, length + margin, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  if (mapped == MAP_FAILED) {
    const std::string reason = std::generic_category().message(errno);
    return IoError("cannot allocate %s for a batch: %s; use a smaller batch size or hold fewer batches",
                   FormatSize(static_cast<double>(bytes)), reason);
  }
  auto* start = static_cast<uint8_t*>(mapped);
  if (margin != 0) {
    const size_t head = -reinterpret_cast<uintptr_t>(start) % kHugePage;
    if (head != 0) munmap(start, head);
    start += head;
    munmap(start + length, margin - head);
#ifdef MADV_HUGEPAGE
    madvise(start, length, MADV_HUGEPAGE);  // A refusal only costs speed.
#endif
  }
  return Pages(start, Unmap{length});
}

}  // namespace shardpack
