// Messages for the person who runs the program.
#pragma once

#include <functional>
#include <string>

namespace shardpack {

// Takes one line, without its newline, on any thread.
using Log = std::function<void(const std::string&)>;

void LogToStderr(const std::string& line);

}  // namespace shardpack
