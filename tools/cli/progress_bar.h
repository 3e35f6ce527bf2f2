#pragma once

#include <cstdint>
#include <string>

namespace shardpack::cli {

// Shows progress on stderr: a bar on a terminal, and otherwise a plain line now and then.
class ProgressBar {
 public:
  explicit ProgressBar(std::string unit);
  ~ProgressBar() { Erase(); }

  void Update(uint64_t done, uint64_t total, uint64_t bytes);
  // A message that does not run into the bar.
  void Log(const std::string& line);
  void Erase();

 private:
  const std::string unit_;
  const bool terminal_;
  double start_ = 0, next_show_ = 0;
  uint64_t done_at_start_ = 0, bytes_at_start_ = 0;
  bool drawn_ = false;
};

}  // namespace shardpack::cli
