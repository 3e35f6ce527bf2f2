#include "common/base/log.h"

#include <cstdio>

namespace shardpack {

// One call, so that the lines of ranks that share a terminal stay whole.
void LogToStderr(const std::string& line) { std::fputs(("shardpack: " + line + "\n").c_str(), stderr); }

}  // namespace shardpack
