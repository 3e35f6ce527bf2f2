// The patterns of --files and --field, which docs/reference/inputs.md specifies.
#pragma once

#include <array>
#include <functional>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

enum Placeholder { kSplitName, kClassName, kKey, kKeyWithFolders, kPlaceholders };

// What the parts of a pattern stood for in one path.
struct Captures {
  std::array<std::string_view, kPlaceholders> values;
  uint64_t folders = 0;        // A hash of the folders that wildcards matched.
  std::string_view last_star;  // In the file's name.
};

class Pattern {
 public:
  using Accept = std::function<bool(const Captures&)>;

  static absl::StatusOr<Pattern> Parse(std::string_view text);
  // The pattern that matches just this text.
  static std::string Quote(std::string_view literal);

  const std::string& text() const { return text_; }
  unsigned placeholders() const { return placeholders_; }  // A bit for each Placeholder that it has.
  bool has(Placeholder placeholder) const { return (placeholders_ >> placeholder & 1) != 0; }
  bool has_folder_wildcard() const { return has_folder_wildcard_; }
  bool names_extension() const { return tokens_.back().ignores_case; }

  // Calls `accept` with each way to match until it returns true. Earlier parts take as much as they can
  // first.
  bool Match(std::string_view path, const Accept& accept) const;

 private:
  struct Token {
    enum class Kind { kText, kName, kPath, kFolders };

    Kind kind = Kind::kText;
    std::vector<std::string> texts;  // Any one of them.
    std::optional<Placeholder> placeholder;
    bool is_in_folder = false, ignores_case = false;
  };
  struct Search;

  absl::Status AddBraces(std::string_view& rest);
  void Finish();

  std::string text_;
  std::vector<Token> tokens_;
  unsigned placeholders_ = 0;
  bool has_folder_wildcard_ = false;
};

}  // namespace shardpack
