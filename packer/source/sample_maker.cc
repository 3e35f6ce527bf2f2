#include "packer/source/sample_maker.h"

#include "absl/strings/escaping.h"
#include "common/base/text.h"

namespace shardpack {

absl::StatusOr<TarSample> SampleMaker::Make(std::string_view key, std::string_view source, int32_t label,
                                            std::string_view bytes) {
  ASSIGN_OR_RETURN(const ImageInfo image, decoder_.Open(bytes));
  if (check_ == Check::kFull) RETURN_IF_ERROR(decoder_.Check());

  const std::string cls = std::to_string(label);
  const std::string json = absl::StrFormat(
      "{%s%s}", SourceAsJson(source), label == kNoLabel ? "" : ", \"class\": " + JsonString(classes_[label]));
  std::vector<FieldData> fields = {{image.extension, bytes}, {"json", json}};
  if (label != kNoLabel) fields.insert(fields.begin() + 1, {"cls", cls});
  return WriteTarSample(
      key, fields,
      {.source = std::string(source),
       .label = label,
       .image = {static_cast<uint8_t>(image.format), static_cast<uint8_t>(image.orientation),
                 static_cast<uint32_t>(image.width), static_cast<uint32_t>(image.height)}});
}

std::string SourceAsJson(std::string_view source) {
  std::string json = "\"source\": " + JsonString(ToUtf8(source));
  if (!IsUtf8(source)) json += ", \"source_hex\": \"" + absl::BytesToHexString(std::string(source)) + "\"";
  return json;
}

}  // namespace shardpack
