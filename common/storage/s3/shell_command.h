#pragma once

#include <stop_token>
#include <string>

#include "common/base/status.h"

namespace shardpack {

// Runs `command` with /bin/sh and returns its short output. It is killed at `deadline`, by Now(), or on
// `stop`. Its stderr is dropped, and errors quote neither it nor the command: both may hold secrets.
absl::StatusOr<std::string> RunShellCommand(const std::string& command, double deadline,
                                            const std::stop_token& stop);

}  // namespace shardpack
