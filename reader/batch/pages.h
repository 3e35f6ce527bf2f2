#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>

#include "common/base/status.h"

namespace shardpack {

struct Unmap {
  size_t bytes = 0;
  void operator()(uint8_t* start) const;
};

// Memory straight from the system: it costs nothing until it is touched, and freeing really returns it.
using Pages = std::unique_ptr<uint8_t, Unmap>;

// Page-aligned, and in huge pages where the system has them.
absl::StatusOr<Pages> MapPages(size_t bytes);

}  // namespace shardpack
