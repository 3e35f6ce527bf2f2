#include <cstdio>
#include <cstdlib>

#include "absl/strings/str_replace.h"
#include "common/base/text.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/files.h"

namespace shardpack::testing {
namespace {

constexpr std::string_view kSeparator = "\n<part>\n";

}  // namespace

void Fail(const char* condition, const char* file, int line) {
  std::fprintf(stderr, "%s:%d: this does not hold: %s\n", file, line, condition);
  std::abort();
}

bool IsSafeToPrint(const std::string& message) {
  // An offered option has a line of its own.
  const std::string line = absl::StrReplaceAll(message, {{"\nTo ", ""}, {"\nIf ", ""}, {"\nFor ", ""}});
  return line == Printable(line);
}

bool Accepted(const absl::Status& status) {
  if (status.ok()) return true;
  const std::string message = Message(status);
  const bool blames_input = Damaged.Matches(status) || Unsupported.Matches(status) ||
                            InvalidArgument.Matches(status) || Mismatch.Matches(status);
  if (blames_input && !message.empty() && IsSafeToPrint(message)) return false;
  std::fprintf(stderr, "%s\n", Printable(status.ToString()).c_str());
  Fail("the error blames the input, and is safe to print", __FILE__, __LINE__);
}

std::string JoinParts(const std::vector<std::string>& parts) {
  std::string input;
  for (const std::string& part : parts) input.append(&part == parts.data() ? "" : kSeparator).append(part);
  return input;
}

std::vector<std::string> SplitParts(std::string_view input, size_t count) {
  std::vector<std::string> parts(count);
  for (std::string& part : parts) {
    part = input.substr(0, &part == &parts.back() ? input.size() : input.find(kSeparator));
    input.remove_prefix(std::min(part.size() + kSeparator.size(), input.size()));
  }
  return parts;
}

void CopyHash(std::string_view key, std::string_view from, std::string& text) {
  constexpr size_t kDigits = 16;
  const std::string quoted = absl::StrFormat("\"%s\":", key);
  const auto value_in = [&](std::string_view json) {
    const size_t at = json.rfind(quoted);
    return at == json.npos ? at : json.find('"', at + quoted.size());
  };
  const size_t source = value_in(from), target = value_in(text);
  if (source != from.npos && target != text.npos)
    text.replace(target + 1, kDigits, from.substr(source + 1, kDigits));
}

std::string ScratchPath(std::string_view name) {
  static const TempDir folder;
  return folder / name;
}

std::string WriteScratch(std::string_view name, std::string_view bytes) {
  std::string path = ScratchPath(name);
  // Some file systems flush a file that is truncated and written again.
  std::remove(path.c_str());
  Spit(path, bytes);
  return path;
}

}  // namespace shardpack::testing
