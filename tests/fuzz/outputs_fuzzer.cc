// A sample's other fields, packed and then read as outputs, and filters on their columns. The input is a
// letter that says which, and then that.
#include <cmath>
#include <filesystem>

#include "common/base/text.h"
#include "common/codec/encode.h"
#include "packer/job/pack.h"
#include "shardread/reader.h"
#include "tests/fuzz/fuzzer.h"
#include "tests/support/pictures.h"

namespace shardpack::testing {
namespace {

using shardread::Output;
using Kind = Output::Kind;

constexpr int kSide = 8;
constexpr std::string_view kJson = R"({"caption": ["a", "b\nc"], "tags": "x,y", "ids": [1, 4], "score": 0.7,
                                       "original_width": 30, "original_height": 20})";

void CheckLine(const std::string& line) { FUZZ_REQUIRE(IsSafeToPrint(line)); }

// A dataset of one image with this field.
absl::StatusOr<std::string> PackWith(const std::string& field, std::string_view bytes, const char* name) {
  std::mt19937 random(1);
  WriteScratch("source/a.jpg", EncodeJpeg(Noise(12, 9, random).view(), 50).value());
  WriteScratch("source/a.field", bytes);
  PackOptions options{.output = ScratchPath(name), .check_space = false, .threads = 1, .log = CheckLine};
  options.input = {
      .roots = {ScratchPath("source")}, .files = {"{key}.jpg"}, .fields = {field + "={key}." + field}};
  std::filesystem::rename(ScratchPath("source/a.field"), ScratchPath("source/a." + field));
  if (field == "json") options.input.columns = {"tags", "ids", "score", "original_width", "original_height"};
  std::filesystem::remove_all(options.output);
  const absl::Status packed = Pack(options).status();
  std::filesystem::remove(ScratchPath("source/a." + field));
  RETURN_IF_ERROR(packed);
  return options.output;
}

template <typename Call>
bool Succeeds(const Call& call) {
  using shardread::ErrorCode;
  try {
    call();
    return true;
  } catch (const shardread::Error& error) {
    CheckLine(error.what());
    FUZZ_REQUIRE(error.code() == ErrorCode::kDamaged || error.code() == ErrorCode::kUnsupported ||
                 error.code() == ErrorCode::kInvalidArgument || error.code() == ErrorCode::kNotFound);
    return false;
  }
}

void CheckOutput(const shardread::Dataset& dataset, const Output& output) {
  shardread::Options options{.batch_size = 1, .rank = 0, .world_size = 1, .threads = 1, .log = CheckLine};
  options.recipe = shardread::Recipe::Train(kSide);
  options.planned_epochs = 1;
  options.outputs = {{"image"}, output};
  const shardread::Batch batch = shardread::Reader(dataset, options).Epoch(0).Next().value();
  if (output.kind == Kind::kText || output.kind == Kind::kJson) {
    FUZZ_REQUIRE(IsUtf8(batch.list(output.name).at(0)));
  } else if (output.kind == Kind::kObjects) {
    for (const auto& [left, top, right, bottom] : batch.objects(output.name).at(0).boxes)
      FUZZ_REQUIRE(0 <= left && left < right && right <= kSide && 0 <= top && top < bottom &&
                   bottom <= kSide);
  } else {
    FUZZ_REQUIRE(batch.tensor(output.name).shape.at(0) == 1);
  }
}

bool CheckField(const std::string& field, std::string_view bytes, const std::vector<Output>& outputs) {
  const absl::StatusOr<std::string> folder = PackWith(field, bytes, "packed");
  if (!Accepted(folder)) return false;
  const shardread::Dataset dataset = shardread::Dataset::Open(*folder);
  bool all_fit = true;
  for (const Output& output : outputs) all_fit &= Succeeds([&] { CheckOutput(dataset, output); });
  return all_fit;
}

bool CheckFilter(std::string_view filter) {
  static const auto dataset = shardread::Dataset::Open(PackWith("json", kJson, "filtered").value());
  shardread::Source source(dataset);
  source.where = {std::string(filter)};
  return Succeeds([&] { FUZZ_REQUIRE(SelectedIds(source).size() <= 1); });
}

}  // namespace

std::vector<std::string> Seeds() {
  const std::string header = "{'descr': '<i2', 'fortran_order': True, 'shape': (2, 3), }\n";
  return {
      "t\xEF\xBB\xBF a cat\r\n\ncaf\xC3\xA9\n", "j" + std::string(kJson),
      std::string("n\x93NUMPY\1\0", 9) + static_cast<char>(header.size()) + '\0' + header + "123456789abc",
      R"(o{"width": 24, "height": 18, "boxes": [[-1, 2, 20.5, 1e2]], "labels": [7], "upright": true})",
      "wscore >= 0.7 and ids contains 4 or tags in ('x', y) and image_width < 1e3"};
}

bool Fuzz(std::string_view input) {
  if (input.empty()) return false;
  const std::string_view rest = input.substr(1);
  switch (input[0]) {
    case 't':
      return CheckField("txt", rest, {{.name = "line", .kind = Kind::kText, .from = {"txt"}, .lines = true}});
    case 'j':
      return CheckField("json", rest,
                        {{"whole", Kind::kJson, {"json"}},
                         {.name = "text", .kind = Kind::kText, .from = {"json"}, .key = "caption"},
                         {.name = "tags", .kind = Kind::kMultiHot, .from = {"tags"}, .separators = ","},
                         {"ids", Kind::kMultiHot, {"ids"}},
                         {"score", Kind::kColumn, {"score"}},
                         {"size", Kind::kOriginalSize}});
    case 'n':
      return CheckField("npy", rest, {{"array", Kind::kArray, {"npy"}}});
    case 'o':
      return CheckField("objects.json", rest, {{"objects", Kind::kObjects}});
    default:
      return CheckFilter(rest);
  }
}

}  // namespace shardpack::testing
