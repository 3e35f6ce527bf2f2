#pragma once

#include <streambuf>
#include <string>

namespace shardpack {

// Python writes NaN and Infinity, which JSON lacks. This passes a text on with null in the place of the
// first, and the largest double in the place of the second.
class StrictJson final : public std::streambuf {
 public:
  explicit StrictJson(std::streambuf& source) : source_(source) {}

 private:
  int underflow() override {
    constexpr size_t kPieceBytes = 1 << 16;
    piece_.clear();
    for (int next = 0; piece_.size() < kPieceBytes && (next = source_.sbumpc()) != EOF;) {
      if (!in_string_ && (next == 'N' || next == 'I')) {
        TakeWord(next);
        continue;
      }
      piece_.push_back(static_cast<char>(next));
      in_string_ ^= next == '"' && !escaped_;
      escaped_ = next == '\\' && !escaped_;
    }
    setg(piece_.data(), piece_.data(), piece_.data() + piece_.size());
    return piece_.empty() ? EOF : traits_type::to_int_type(piece_[0]);
  }

  void TakeWord(int first) {
    const std::string_view word = first == 'N' ? "NaN" : "Infinity";
    size_t matched = 1;
    for (; matched < word.size() && source_.sgetc() == word[matched]; ++matched) source_.sbumpc();
    piece_ += matched < word.size() ? word.substr(0, matched)
              : first == 'N'        ? "null"
                                    : "1.7976931348623157e308";
  }

  std::streambuf& source_;
  std::string piece_;
  bool in_string_ = false, escaped_ = false;
};

}  // namespace shardpack
