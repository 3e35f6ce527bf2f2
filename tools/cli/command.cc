#include "tools/cli/command.h"

#include <cmath>
#include <cstdio>

#include "absl/strings/numbers.h"

namespace shardpack::cli {

absl::StatusOr<double> ParseAmount(std::string_view text) {
  double amount = 0;
  if (absl::SimpleAtod(std::string(text), &amount) && std::isfinite(amount) && amount >= 0) return amount;
  return InvalidArgument("'%s' is not a number that is 0 or more", Printable(text));
}

void Write(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

}  // namespace shardpack::cli
