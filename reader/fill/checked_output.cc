#include "reader/fill/checked_output.h"

#include <algorithm>

#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "common/format/sample_metadata.h"

namespace shardpack {

const LoadedSample::Field* OutputSource::FieldIn(const LoadedSample& sample) const {
  for (const std::string& field : fields) {
    const auto found = std::ranges::find(sample.fields, field, &LoadedSample::Field::name);
    // In a sample without JSON of its own, the packer's metadata has that field.
    if (found != sample.fields.end() && (field != kShortMetadataField || IsSourceJson(field, found->data)))
      return &*found;
  }
  return nullptr;
}

std::vector<Scalar> CheckedOutput::PartsOf(const Scalar& value) const {
  const auto* text = std::get_if<std::string>(&value);
  if (text == nullptr || separators.empty()) return {value};
  std::vector<Scalar> parts;
  for (const absl::string_view part :
       absl::StrSplit(*text, absl::ByAnyChar(separators), absl::SkipWhitespace()))
    parts.emplace_back(std::string(Trim({part.data(), part.size()})));
  return parts;
}

absl::Status CheckedOutput::NoteMissing(BatchData& batch, int row) const {
  if (!may_be_missing()) return Unsupported("it lacks %s, which has no default", Describe());
  batch.outputs[number].missing[row] = true;
  return absl::OkStatus();
}

std::string CheckedOutput::Describe() const {
  std::string wanted = absl::StrJoin(sources, " or ", [](std::string* out, const OutputSource& source) {
    absl::StrAppendFormat(out, "the %s '%s'", source.fields.empty() ? "column" : "field",
                          Printable(source.name));
  });
  if (sources.empty() || kind == Kind::kOriginalSize) wanted = kind == Kind::kMask ? "a mask" : "an image";
  if (!key.empty()) wanted = absl::StrFormat("the key '%s' in %s", Printable(key), wanted);
  return absl::StrFormat("%s for the output '%s'", wanted, Printable(name));
}

std::string DescribeArray(ElementType type, std::span<const int64_t> shape) {
  return absl::StrFormat("%s (%s)", FactsOf(type).name, absl::StrJoin(shape, ", "));
}

}  // namespace shardpack
