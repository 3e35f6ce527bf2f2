#pragma once

#include <unistd.h>

#include "common/base/units.h"

namespace shardpack::testing {

// Whether the condition holds once within a minute. It is not asked again, since the answer may change.
template <typename Condition>
bool Eventually(Condition condition) {
  for (const double deadline = Now() + 60; Now() < deadline; usleep(1'000))
    if (condition()) return true;
  return false;
}

}  // namespace shardpack::testing
