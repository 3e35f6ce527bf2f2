#include "packer/input/table/cell_types.h"

#include <array>
#include <cmath>

#include "absl/strings/numbers.h"
#include "absl/strings/str_replace.h"
#include "common/base/file_names.h"
#include "common/base/spelling.h"
#include "common/base/text.h"
#include "common/base/text_file.h"
#include "common/base/units.h"
#include "common/format/flat_json.h"

namespace shardpack {
namespace {

// The ways to read a cell that is not text. A column must allow one for all of its cells.
enum Reading { kDecimalPoint, kDecimalComma, kTruth, kList, kReadings };

// Takes the separators of thousands out of a number's whole part. False if they are misplaced.
bool Ungroup(std::string& digits, char separator) {
  const auto separates = [&](char letter) { return letter == separator || letter == ' ' || letter == '\''; };
  if (std::ranges::none_of(digits, separates)) return true;
  for (size_t at = 0; at < digits.size(); ++at) {
    if (separates(digits[at]) != ((digits.size() - at) % 4 == 0)) return false;
  }
  if (digits[0] == '0' || separates(digits[0])) return false;
  std::erase_if(digits, separates);
  return true;
}

std::optional<Cell> ReadNumber(std::string_view cell, char decimal_sign) {
  const std::string plain =
      AsciiLower(IsAscii(cell) ? std::string(cell)
                               : absl::StrReplaceAll(Respell(cell, Spelling::kPlain), {{"\u2212", "-"}}));
  const std::string sign = plain.starts_with('-') ? "-" : "";
  const std::string size = plain.substr(plain.starts_with('+') ? 1 : sign.size());
  if (IsOneOf(size, {"inf", "infinity"})) return Cell::Of(sign.empty() ? HUGE_VAL : -HUGE_VAL);
  std::string whole = size.substr(0, size.find_first_of({decimal_sign, 'e'})),
              rest = size.substr(whole.size());
  if (!Ungroup(whole, decimal_sign == '.' ? ',' : '.') || !(whole.empty() || IsDigits(whole)))
    return std::nullopt;
  if (rest.empty()) {
    const std::optional<int64_t> integer = ParseInteger<int64_t>(sign + whole);
    return integer ? std::optional(Cell::Of(*integer)) : std::nullopt;
  }
  if (rest[0] == decimal_sign) rest[0] = '.';
  double real = 0;
  return absl::SimpleAtod(sign + whole + rest, &real) ? std::optional(Cell::Of(real)) : std::nullopt;
}

std::optional<Cell> ReadAs(Reading reading, std::string_view cell) {
  if (reading == kList) return ReadList(cell);
  if (reading != kTruth) return ReadNumber(cell, reading == kDecimalPoint ? '.' : ',');
  const std::string word = AsciiLower(cell);
  return word == "true" || word == "false" ? std::optional(Cell::Of(word == "true")) : std::nullopt;
}

// Which readings a column of texts allows.
struct Survey {
  Survey(const Column& texts, bool expects_numbers) {
    for (size_t row = 0; row < texts.size(); ++row) {
      const std::string_view cell = texts.text(row);
      if (!texts.has(row) || IsMissingNumber(cell)) continue;
      ++values;
      // Leading zeros mark a code, which a number would not keep.
      is_code |= !expects_numbers && cell.size() > 1 && cell[0] == '0' && IsDigits(cell);
      bool fits = false;
      for (int reading = 0; reading < kReadings; ++reading) {
        if (!allows[reading] && (fits || misfits > kMisfitsCounted)) continue;
        const bool reads = ReadAs(static_cast<Reading>(reading), cell).has_value();
        allows[reading] &= reads;
        fits |= reads;
      }
      misfits += !fits;
      if (!first_misfit && !allows_any()) first_misfit = row;
      if (!first_comma && cell.find(',') != std::string_view::npos) first_comma = row;
    }
  }

  bool allows_any() const { return std::ranges::count(allows, true) > 0; }
  bool allows_only(Reading sign) const {
    return allows[sign] && allows[kDecimalPoint] != allows[kDecimalComma];
  }
  bool is_mostly_typed() const { return misfits <= kMisfitsCounted && 2 * misfits < values; }

  static constexpr uint64_t kMisfitsCounted = 10'000;
  std::array<bool, kReadings> allows = {true, true, true, true};
  uint64_t values = 0, misfits = 0;
  std::optional<size_t> first_misfit, first_comma;
  bool is_code = false;
};

Column ReadAll(const Column& texts, Reading reading) {
  Column typed;
  for (size_t row = 0; row < texts.size(); ++row)
    typed.Add(ReadAs(reading, texts.text(row)).value_or(Cell()));
  return typed;
}

// Turns "3.0" into "3", since data frames and NumPy write labels as floats. It leaves "1e3", which may be a
// hexadecimal name, and "1,000", which may be a thousand.
std::string WithoutFraction(std::string text) {
  std::string number = text;
  if (number.ends_with(",0") || number.ends_with(",00")) number[number.rfind(',')] = '.';
  double value = 0;
  const bool is_whole = number.find_first_of(".+") != std::string::npos && absl::SimpleAtod(number, &value) &&
                        std::abs(value) < 1e9 && value == std::floor(value);
  return is_whole ? std::to_string(static_cast<int64_t>(value)) : std::move(text);
}

}  // namespace

std::optional<Cell> ReadList(std::string_view cell) {
  if (!cell.starts_with('[') || !cell.ends_with(']')) return std::nullopt;
  std::string json(cell);
  if (json.find('"') == std::string::npos) std::ranges::replace(json, '\'', '"');
  const absl::StatusOr<NamedCells> row = ParseJsonRow("{\"list\": " + json + "}");
  return row.ok() && row->size() == 1 && row->front().second.is_list ? std::optional(row->front().second)
                                                                     : std::nullopt;
}

std::string AsLabel(std::string_view cell) {
  const std::string text = FromLegacyText(cell), plain = Respell(text, Spelling::kPlain);
  return IsAscii(plain) ? WithoutFraction(plain) : Respell(text, Spelling::kJoined);
}

bool IsSpreadsheetError(std::string_view cell) {
  return cell.starts_with('#') && (cell.ends_with('!') || cell.ends_with('?') ||
                                   IsOneOf(AsciiLower(cell), {"#n/a", "#na", "#nv", "#n/d"}));
}

bool IsMissingNumber(std::string_view cell) {
  return IsSpreadsheetError(cell) ||
         (cell.size() <= 4 &&
          IsOneOf(AsciiLower(cell), {"-", "?", "na", "n/a", "nan", "null", "none", "<na>", "\\n"}));
}

absl::Status InferTypes(Table& table, const std::vector<ColumnInfo>& known, const Log& log) {
  std::map<std::string_view, Survey> surveys;
  bool has_points = false, has_commas = false;
  for (const auto& [name, texts] : table.columns) {
    const ColumnInfo* column = FindColumn(known, name);
    if (column != nullptr && column->type == ColumnType{ValueKind::kText}) continue;
    const Survey& survey = surveys.try_emplace(name, texts, column != nullptr).first->second;
    has_points |= survey.allows_only(kDecimalPoint);
    has_commas |= survey.allows_only(kDecimalComma);
  }
  for (const auto& [name, survey] : surveys) {
    Column& column = table.columns.find(name)->second;
    const auto show = [&, name = name](size_t row) {
      return absl::StrFormat("line %d has '%s' in the column '%s'", table.lines[row],
                             Printable(column.text(row).substr(0, 80)), Printable(name));
    };
    if (const ColumnInfo* old = FindColumn(known, name); survey.first_misfit && old != nullptr) {
      return Mismatch("%s, whose type is %s; correct or empty the cell, and write all numbers in one way",
                      show(*survey.first_misfit), old->type.Name());
    }
    if (survey.first_misfit && survey.is_mostly_typed())
      log(absl::StrFormat("warning: %s: %s, so all of that column is text; correct or empty the cell",
                          table.shown, show(*survey.first_misfit)));
    if (survey.first_misfit || survey.is_code) continue;
    auto reading = static_cast<Reading>(std::ranges::find(survey.allows, true) - survey.allows.begin());
    // Such as 1,250 and 2.500. The other columns may show which sign the table uses.
    if (survey.allows[kDecimalPoint] && survey.allows[kDecimalComma]) {
      if (survey.first_comma && has_points == has_commas) {
        return Mismatch(
            "%s, where the comma may mark decimals or thousands; save numbers with a decimal point and "
            "nothing between thousands",
            show(*survey.first_comma));
      }
      if (has_commas && !has_points) reading = kDecimalComma;
    }
    column = ReadAll(column, reading);
  }
  return absl::OkStatus();
}

}  // namespace shardpack
