#include "packer/input/local/patterns/pattern.h"

#include <algorithm>
#include <set>

#include "common/base/file_names.h"
#include "common/base/hash.h"
#include "common/base/spelling.h"
#include "common/base/text.h"

namespace shardpack {
namespace {

constexpr std::string_view kPlaceholderNames[kPlaceholders] = {"split", "class", "key", "path"};
// Each one multiplies the ways to match a long name.
constexpr int kMostWildcards = 16;

// Takes text off the front of `rest`, up to one of `ends` that no backslash protects.
std::string TakeLiteral(std::string_view& rest, std::string_view ends) {
  std::string literal;
  while (!rest.empty() && ends.find(rest[0]) == std::string_view::npos) {
    if (rest[0] == '\\' && rest.size() > 1) rest.remove_prefix(1);
    literal += rest[0];
    rest.remove_prefix(1);
  }
  return literal;
}

}  // namespace

struct Pattern::Search {
  const std::vector<Token>& tokens;
  const std::string_view path;
  const Accept& accept;
  Captures captures;
  // The tokens and positions from which nothing matches, whatever came before. Without this, a pattern with
  // many wildcards would take exponential time.
  std::set<std::pair<size_t, size_t>> dead_ends;
  uint64_t doubts = 0;  // Counts the failures that did depend on what came before.

  bool From(size_t number, size_t at) {
    if (number == tokens.size()) return at == path.size() && (++doubts, accept(captures));
    const Token& token = tokens[number];
    const std::string_view rest = path.substr(at);
    if (token.kind == Token::Kind::kText) {
      return std::ranges::any_of(token.texts, [&](const std::string& text) {
        const bool fits =
            token.ignores_case ? AsciiLower(rest.substr(0, text.size())) == text : rest.starts_with(text);
        return fits && Take(number, at, text.size());
      });
    }
    if (dead_ends.contains({number, at})) return false;
    const uint64_t doubts_before = doubts;
    const size_t shortest = token.placeholder ? 1 : 0;
    const size_t longest = token.kind == Token::Kind::kName ? TopOf(rest).size() : rest.size();
    for (size_t size = longest + 1; size-- > shortest;) {
      const bool is_whole = token.kind != Token::Kind::kFolders || size == 0 || rest[size - 1] == '/';
      if (is_whole && Take(number, at, size)) return true;
    }
    if (doubts == doubts_before) dead_ends.emplace(number, at);
    return false;
  }

  bool Take(size_t number, size_t at, size_t size) {
    const Token& token = tokens[number];
    const std::string_view text = path.substr(at, size);
    if (token.placeholder) {
      std::string_view& value = captures.values[*token.placeholder];
      if (!value.empty()) return ++doubts, value == text && From(number + 1, at + size);
      value = text;
      if (From(number + 1, at + size)) return true;
      value = {};
      return false;
    }
    const uint64_t folders = captures.folders;
    if (token.kind != Token::Kind::kText && !token.is_in_folder) captures.last_star = text;
    if (token.kind != Token::Kind::kText && token.is_in_folder && !text.empty())
      captures.folders =
          Hash(Respell(text.substr(0, size - text.ends_with('/')), Spelling::kJoined), folders);
    if (From(number + 1, at + size)) return true;
    captures.folders = folders;
    return false;
  }
};

absl::StatusOr<Pattern> Pattern::Parse(std::string_view text) {
  using Kind = Token::Kind;
  Pattern pattern;
  pattern.text_ = text;
  std::vector<Token>& tokens = pattern.tokens_;
  std::string_view rest = text.substr(text.starts_with("./") ? 2 : 0);
  if (rest.empty() || rest.starts_with('/') || rest.ends_with('/') || rest.size() > kLongestPath) {
    return InvalidArgument(
        "'%s' is no pattern for the path of a file within the source; give one like "
        "'photos/{class}/*.jpg'",
        Printable(text.substr(0, 200)));
  }
  while (!rest.empty()) {
    if (rest.starts_with("**")) {
      tokens.push_back({.kind = Kind::kFolders});
      rest.remove_prefix(rest.starts_with("**/") ? 3 : 1);
    } else if (rest[0] == '*') {
      tokens.push_back({.kind = Kind::kName});
      rest.remove_prefix(1);
    } else if (rest[0] == '{') {
      RETURN_IF_ERROR(Annotate(pattern.AddBraces(rest), "in the pattern '" + Printable(text) + "', "));
    } else {
      const size_t size = rest[0] == '/' || rest[0] == '.';
      tokens.push_back({.texts = {size > 0 ? std::string(1, rest[0]) : TakeLiteral(rest, "*{/.")}});
      rest.remove_prefix(size);
    }
  }
  if (std::ranges::count_if(tokens, [](const Token& token) { return token.kind != Kind::kText; }) >
      kMostWildcards)
    return InvalidArgument("the pattern '%s' is over the limit of %d wildcards; use fewer", Printable(text),
                           kMostWildcards);
  pattern.Finish();
  return pattern;
}

absl::Status Pattern::AddBraces(std::string_view& rest) {
  Token token;
  rest.remove_prefix(1);
  const std::string name = AsciiLower(rest.substr(0, rest.find_first_of(":}")));
  if (const auto* known = std::ranges::find(kPlaceholderNames, name); known != std::end(kPlaceholderNames)) {
    token.placeholder = static_cast<Placeholder>(known - kPlaceholderNames);
    placeholders_ |= 1U << *token.placeholder;
    rest.remove_prefix(name.size());
  } else {
    token.texts.push_back(TakeLiteral(rest, ",}"));
  }
  while (!rest.empty() && rest[0] != '}') {
    rest.remove_prefix(1);
    token.texts.push_back(TakeLiteral(rest, ",}"));
  }
  if (rest.empty()) return InvalidArgument("a brace is never closed; close it, or put a backslash before it");
  rest.remove_prefix(1);
  if (!token.placeholder && token.texts.size() < 2) {
    return InvalidArgument(
        "{%s} means nothing; use {split}, {class}, {key}, {path}, *, ** or choices like {jpg,png}",
        Printable(token.texts[0]));
  }
  if (token.texts.empty())
    token.kind = token.placeholder == kKeyWithFolders ? Token::Kind::kPath : Token::Kind::kName;
  tokens_.push_back(std::move(token));
  return absl::OkStatus();
}

void Pattern::Finish() {
  const auto is = [](const Token& token, std::string_view text) {
    return token.texts.size() == 1 && token.texts[0] == text;
  };
  // The extension is the plain text after the last dot.
  auto first = tokens_.end();
  while (first != tokens_.begin() && first[-1].kind == Token::Kind::kText && !first[-1].placeholder &&
         !is(first[-1], ".") && !is(first[-1], "/"))
    --first;
  for (auto token = first; first != tokens_.begin() && is(first[-1], ".") && token != tokens_.end();
       ++token) {
    token->ignores_case = true;
    for (std::string& text : token->texts) text = AsciiLower(text);
  }
  bool is_in_folder = false;
  for (auto token = tokens_.rbegin(); token != tokens_.rend(); ++token) {
    token->is_in_folder = is_in_folder |= is(*token, "/") || token->kind == Token::Kind::kFolders;
    has_folder_wildcard_ |= is_in_folder && token->kind != Token::Kind::kText && !token->placeholder;
    for (const std::string& text : std::vector(token->texts)) {
      for (const Spelling spelling : {Spelling::kJoined, Spelling::kApart}) {
        if (std::string other = Respell(text, spelling); other != text)
          token->texts.push_back(std::move(other));
      }
    }
  }
}

std::string Pattern::Quote(std::string_view literal) {
  std::string quoted;
  for (const char letter : literal) {
    if (std::string_view("*{},\\").find(letter) != std::string_view::npos) quoted += '\\';
    quoted += letter;
  }
  return quoted;
}

bool Pattern::Match(std::string_view path, const Accept& accept) const {
  return Search{tokens_, path, accept}.From(0, 0);
}

}  // namespace shardpack
