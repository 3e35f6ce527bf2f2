#include "tools/cli/progress_bar.h"

#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>

#include "common/base/log.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack::cli {
namespace {

size_t TerminalColumns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col : 80;
}

}  // namespace

ProgressBar::ProgressBar(std::string unit)
    : unit_(std::move(unit)), terminal_(isatty(STDERR_FILENO) != 0 && GetEnv("TERM") != "dumb") {}

void ProgressBar::Update(uint64_t done, uint64_t total, uint64_t bytes) {
  const double now = Now();
  if (start_ == 0) {
    start_ = now;
    done_at_start_ = done;
    bytes_at_start_ = bytes;
    next_show_ = now + (terminal_ ? 0.1 : 2);
  }
  if (now < next_show_ && done < total) return;
  const double elapsed = std::max(now - start_, 1e-3), rate = (done - done_at_start_) / elapsed;
  // A log gets lines ever more rarely, down to one a minute.
  next_show_ = now + (terminal_ ? 0.1 : std::min(60.0, 2 + elapsed / 4));
  const std::string text = absl::StrFormat(
      "%3d%% %s of %s %s, %s/s, %s/s, %s left", done * 100 / total, FormatCount(done), FormatCount(total),
      unit_, FormatCount(std::llround(rate)), FormatSize((bytes - bytes_at_start_) / elapsed),
      FormatDuration(rate > 0 ? (total - done) / rate : 0));
  if (!terminal_) return LogToStderr(text);

  const size_t columns = TerminalColumns() - 1;
  const size_t width = columns >= 78 + 12            ? std::min<size_t>(40, columns - 78)
                       : columns >= text.size() + 13 ? 10
                                                     : 0;
  const size_t filled = width * done / total;
  const std::string bar =
      width == 0 ? "" : "[" + std::string(filled, '#') + std::string(width - filled, '-') + "] ";
  std::fprintf(stderr, "\r%s\x1b[K", (bar + text).substr(0, columns).c_str());
  drawn_ = true;
}

void ProgressBar::Log(const std::string& line) {
  Erase();
  LogToStderr(line);
}

void ProgressBar::Erase() {
  if (std::exchange(drawn_, false)) std::fputs("\r\x1b[K", stderr);
}

}  // namespace shardpack::cli
