// The patterns of --files and --field. The input is a pattern and a path.
#include "packer/input/local/patterns/pattern.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {

std::vector<std::string> Seeds() {
  return {JoinParts({"photos/{split}/{class}/{key}.jpg", "photos/val/cat/1.JPG"}),
          JoinParts({"./**/{key}_*/{key}.{jpg,png}", "a/b/7_x/7.png"}),
          JoinParts({"{split:train,val}/caf\xC3\xA9\\*/{path}.*", "val/cafe\xCC\x81*/a/b.c.gif"})};
}

bool Fuzz(std::string_view input) {
  const std::vector<std::string> parts = SplitParts(input, 2);
  const std::string path = parts[1].substr(0, 60);  // Longer ones would only be slow.
  const auto takes_any = [](const Captures&) { return true; };
  if (const auto literal = Pattern::Parse(Pattern::Quote(path)); Accepted(literal) && !path.starts_with("./"))
    FUZZ_REQUIRE(literal->Match(path, takes_any));
  const absl::StatusOr<Pattern> pattern = Pattern::Parse(parts[0]);
  return Accepted(pattern) && pattern->Match(path, [&](const Captures& captures) {
    for (const std::string_view value : captures.values) FUZZ_REQUIRE(path.find(value) != std::string::npos);
    return true;
  });
}

}  // namespace shardpack::testing
