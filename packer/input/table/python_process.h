#pragma once

#include <sys/types.h>

#include <memory>
#include <string>
#include <vector>

#include "common/base/descriptor.h"
#include "common/base/stop.h"

namespace shardpack {

// A Python that does the work for which only Python has the libraries. It shares our stderr.
class PythonProcess {
 public:
  // Makes later processes this program's own Python, with its search path. Otherwise they are what
  // SHARDPACK_PYTHON names, or python3. Call it before any other thread packs.
  static void UseInterpreter(std::string executable, std::string package_parent);
  static std::string Executable();

  static absl::StatusOr<std::unique_ptr<PythonProcess>> Start(const std::string& script,
                                                              const std::vector<std::string>& arguments,
                                                              std::stop_token stop);
  ~PythonProcess();  // Kills the process, if it is still running.

  // Reads what it prints. Gives fewer than `size` bytes only at the end.
  absl::StatusOr<size_t> Read(char* out, size_t size);

 private:
  PythonProcess(pid_t child, Descriptor output, std::stop_token stop)
      : child_(child), output_(std::move(output)), stop_(std::move(stop)) {}

  const pid_t child_;
  const Descriptor output_;
  const std::stop_token stop_;
};

}  // namespace shardpack
