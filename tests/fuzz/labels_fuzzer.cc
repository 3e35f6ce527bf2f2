// Label files and class files. The input is a letter that says how the rest is used, and then the file.
#include <algorithm>
#include <set>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/text_file.h"
#include "packer/input/input.h"
#include "packer/input/local/labels/class_file.h"
#include "packer/input/local/labels/label_table.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {
namespace {

enum Use : char { kClasses = 'c', kLabels = 'l', kNamedColumns = 'n', kNumberedColumns = '#' };

void IgnoreLine(const std::string& line) { FUZZ_REQUIRE(IsSafeToPrint(line)); }

bool CheckClasses(const std::string& path) {
  const absl::StatusOr<std::vector<std::string>> classes = ReadClasses(path, {.log = IgnoreLine}, {});
  if (!Accepted(classes)) return false;
  FUZZ_REQUIRE(!classes->empty() && std::set(classes->begin(), classes->end()).size() == classes->size());
  // A manifest holds nothing else.
  for (const std::string& name : *classes) FUZZ_REQUIRE(IsUtf8(name));
  return true;
}

// Matches the rows to the files of a source, which are never read.
void CheckMatching(const LabelOptions& options) {
  static const std::string root = [] {
    for (const char* name : {"a.jpg", "b c.png", "7.jpg", "7.png", "\xC3\xA9.jpg"})
      WriteScratch(JoinPath("images", name), "image");
    return ScratchPath("images");
  }();
  const absl::StatusOr<Input> input = OpenInput({.roots = {root}, .labels = options}, {.log = IgnoreLine});
  if (!Accepted(input)) return;
  FUZZ_REQUIRE(input->splits.size() == 1);
  const InputSplit& split = *input->splits[0];
  FUZZ_REQUIRE(split.size() > 0);
  for (const std::string& name : split.settings.classes) FUZZ_REQUIRE(!name.empty() && IsUtf8(name));
}

bool CheckLabels(const std::string& text, const LabelOptions& options) {
  const absl::StatusOr<LabelTable> table = ParseLabelTable(text, "file", options, {.log = IgnoreLine});
  if (!Accepted(table)) return false;
  const size_t lines = 1 + std::count(text.begin(), text.end(), '\n');
  FUZZ_REQUIRE(!table->rows.empty());
  uint32_t line = 1;
  bool is_quick = true;
  for (const LabelTable::Row& row : table->rows) {
    FUZZ_REQUIRE(row.line >= std::exchange(line, row.line) && line <= lines &&
                 row.label < table->labels.size());
    const std::string& label = table->labels[row.label];
    FUZZ_REQUIRE(IsUtf8(label));
    // Each number below a label becomes a class.
    is_quick &= !IsDigits(label) || label.size() < 3 || label.size() > 6;
  }
  if (is_quick) CheckMatching(options);
  return true;
}

std::string Utf16(std::string_view ascii) {
  std::string text = "\xFF\xFE";
  for (const char letter : ascii) text.append({letter, '\0'});
  return text;
}

}  // namespace

std::vector<std::string> Seeds() {
  return {"lpath,label\r\na.jpg,cat\r\n\"b c.png\",\"a \"\"big\"\" dog\"\r\n",
          "lA title\n\nid\tclass\na\t1.0\n7.png\t=\"02\"\n\xE9\t#N/A\n",
          "l\xEF\xBB\xBFsep=;\n;Image ID;Category\n0;.\\images\\a.jpg;caf\xE9\n1;e\xCC\x81.jpg;na\n",
          "l# note\nimages/a.jpg 0\nb c.png 12\n\"7.jpg\" -1\n",
          "lImageId,PredictionString\na,n01440764 1 2 3 4 n01443537 5 6 7 8\n",
          "l{\"file\": \"a.jpg\", \"label\": [\"cat\"]}\n{\"label\": null, \"file\": \"7.png\"}\n",
          "l```json\n[{\"image\": \"a\", \"target\": 3},\n {\"image\": \"\\u00e9\", \"target\": 1e1}]\n```",
          R"(l{"a.jpg": "cat", "b c.png": "dog"})",
          "l" + Utf16("a.jpg|cat\nb c|dog\n"),
          "nwhere,kind,other\na.jpg,cat,1\n",
          "#cat,x,a.jpg\ndog,y,7.jpg\n",
          "cclasses\ncat\n\"big dog\",,\n# note\ncaf\xE9\n",
          "c1 dog\n0: cat\n",
          "cid,name\n1,\"a, b\"\n0,c\n",
          "c0,tench, Tinca tinca\n1,goldfish\n",
          "cn01440764 tench, Tinca tinca\nn01443537 goldfish\n",
          R"(c["cat", "d\u00f6g"])",
          R"(c{"1": "dog", "0": "cat"})",
          R"(c{"cat": 0, "dog": 1})"};
}

bool Fuzz(std::string_view input) {
  if (input.empty() || input.substr(1).starts_with("PAR1")) return false;  // Parquet goes to Python.
  const std::string path = WriteScratch("file", input.substr(1));
  if (input[0] == kClasses) return CheckClasses(path);
  const absl::StatusOr<std::string> text = ReadTextFile(path);
  if (!Accepted(text)) return false;
  FUZZ_REQUIRE(text->find('\0') == std::string::npos && text->find('\r') == std::string::npos);
  for (const TextLine& line : SplitList(*text)) FUZZ_REQUIRE(line.number > 0 && !line.text.empty());
  if (input[0] == kNamedColumns) return CheckLabels(*text, {{path}, "where", "kind"});
  if (input[0] == kNumberedColumns) return CheckLabels(*text, {{path}, "3", "1"});
  return CheckLabels(*text, {{path}});
}

}  // namespace shardpack::testing
