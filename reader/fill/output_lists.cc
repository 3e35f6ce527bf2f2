#include "reader/fill/output_lists.h"

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/format/flat_json.h"
#include "reader/plan/random.h"

namespace shardpack {
namespace {

using ListItem = std::optional<std::string>;

absl::StatusOr<std::string_view> Utf8In(const LoadedSample::Field& field) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  if (!IsUtf8(field.data)) return Unsupported("it is not UTF-8, and must be saved as that");
  return field.data.substr(field.data.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
}

// A text, a list of them, or null.
absl::StatusOr<Cell> TextsIn(const OutputSource& source, const std::string& key, const LoadedSample& sample) {
  const LoadedSample::Field* field = source.FieldIn(sample);
  if (field == nullptr) return source.CellIn(sample) != nullptr ? *source.CellIn(sample) : Cell();
  ASSIGN_OR_RETURN(const std::string_view text, Utf8In(*field));
  if (key.empty()) return Cell::Of(std::string(text));
  ASSIGN_OR_RETURN(const std::optional<Cell> member, ParseJsonMember(text, key));
  return member.value_or(Cell());
}

void AddLines(const std::string& text, std::vector<std::string>& lines) {
  const size_t before = lines.size();
  for (const absl::string_view line : absl::StrSplit(text, absl::ByAnyChar("\r\n"), absl::SkipWhitespace()))
    lines.emplace_back(Trim({line.data(), line.size()}));
  if (lines.size() == before) lines.emplace_back();
}

absl::StatusOr<ListItem> DrawText(const CheckedOutput& output, const LoadedSample& sample, uint64_t seed) {
  std::vector<std::string> texts;
  for (const OutputSource& source : output.sources) {
    ASSIGN_OR_RETURN(const Cell cell, TextsIn(source, output.key, sample));
    for (const Scalar& value : cell.values) {
      std::string text = Cell::Of(value).Text();
      output.lines ? AddLines(text, texts) : texts.push_back(std::move(text));
    }
  }
  if (texts.empty()) return ListItem();
  // A blank caption counts only if the sample has no other.
  const auto is_blank = [](const std::string& text) { return Trim(text).empty(); };
  if (!std::ranges::all_of(texts, is_blank)) std::erase_if(texts, is_blank);
  // The output's name has no part in this, so that two tokenizers of one caption get the same text.
  Random random(Purpose::kText, {seed, Hash(absl::StrJoin(output.from, "/")), Hash(output.key)});
  if (random.Uniform() < output.drop_chance) return ListItem("");
  return ListItem(std::move(texts[random.Below(texts.size())]));
}

}  // namespace

absl::StatusOr<ListItem> ListItemOf(const CheckedOutput& output, const LoadedSample& sample, uint64_t seed) {
  using Kind = CheckedOutput::Kind;
  if (output.kind == Kind::kText) return DrawText(output, sample, seed);
  if (const Cell* cell = output.sources[0].CellIn(sample)) {
    Cell whole = *cell;
    whole.is_list = output.form == OutputData::Form::kJson;
    return ListItem(whole.Text());
  }
  const LoadedSample::Field* field = output.sources[0].FieldIn(sample);
  if (field == nullptr) return ListItem();
  if (output.kind == Kind::kBytes) return ListItem(field->data);
  ASSIGN_OR_RETURN(const std::string_view text, Utf8In(*field));
  ASSIGN_OR_RETURN(const std::optional<Cell> member, ParseJsonMember(text, output.key));
  return member ? ListItem(text) : ListItem();
}

}  // namespace shardpack
