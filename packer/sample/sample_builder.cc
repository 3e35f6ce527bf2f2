#include "packer/sample/sample_builder.h"

#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/format/fields.h"
#include "common/format/sample_metadata.h"

namespace shardpack {
namespace {

using Role = Field::Role;

std::string Hex(std::string_view bytes) { return '"' + absl::BytesToHexString(std::string(bytes)) + '"'; }

// The "files" and "files_hex" members, from each field's name and path.
std::string FilesAsJson(const std::vector<std::pair<std::string, std::string_view>>& files) {
  std::vector<std::string> readable, exact;
  for (const auto& [field, path] : files) {
    readable.push_back(JsonString(field) + ": " + JsonString(ToUtf8(path)));
    if (!IsUtf8(path)) exact.push_back(JsonString(field) + ": " + Hex(path));
  }
  std::string json = ", \"files\": {" + absl::StrJoin(readable, ", ") + "}";
  if (!exact.empty()) json += ", \"files_hex\": {" + absl::StrJoin(exact, ", ") + "}";
  return json;
}

}  // namespace

absl::StatusOr<SampleBuilder::Made> SampleBuilder::Make(size_t sample,
                                                        std::span<const std::string_view> files) {
  const Contents& contents = split_.contents;
  const Catalog::Entry& entry = split_.catalog[sample];
  std::vector<Part> parts;
  parts.reserve(files.size());
  for (const Catalog::Member& member : split_.catalog.Members(entry)) {
    parts.push_back(
        {contents.inventory.files[member.file], contents.draft.fields[member.field], files[parts.size()]});
    RETURN_IF_ERROR(InFile(Examine(parts.back()), parts.back().file, entry));
  }

  Made made;
  if (split_.short_side > 0 && parts[0].image) {
    const bool can_shrink = std::none_of(parts.begin(), parts.end(), [](const Part& part) {
      return part.field.role == Role::kMask && part.image && !Shrinker::CanShrinkMask(part.image->format);
    });
    std::optional<ImageInfo> owner = parts[0].image;
    made.kept_large = !can_shrink && std::min(owner->width, owner->height) > split_.short_side;
    for (Part& part : parts) {
      if (part.field.role == Role::kImage) owner = part.image;
      if (can_shrink) RETURN_IF_ERROR(InFile(Shrink(part, parts.data(), owner), part.file, entry));
    }
  }

  const std::string cls = entry.label == kNoLabel ? "" : std::to_string(entry.label);
  bool has_cls = false;
  std::vector<FieldData> fields;
  std::vector<std::pair<std::string, std::string_view>> paths;
  std::optional<int> main_rank;
  std::string seek_points;
  for (Part& part : parts) {
    std::string name = part.field.name;
    if (part.image && part.field.role != Role::kNamedImage) name += part.image->extension;
    // These two fields are ours, so a file that holds anything else moves aside.
    if (name == contents.metadata_field || (name == "cls" && (cls.empty() || part.bytes != cls)))
      name.insert(0, "source.");
    has_cls |= name == "cls";
    if (const std::optional<int> rank = ImageFieldRank(name); rank && (!main_rank || rank < main_rank)) {
      main_rank = rank;
      seek_points = std::move(part.seek_points).value_or("");
    }
    paths.emplace_back(name, part.file.path());
    fields.push_back({std::move(name), part.bytes});
  }
  std::string json = std::string(kMetadataStart) + SourceAsJson(entry.path());
  if (!cls.empty()) json += ", \"class\": " + JsonString(contents.classes[entry.label]);
  if (parts.size() > 1 || parts[0].field.role != Role::kImage || paths[0].second != entry.path())
    json += FilesAsJson(paths);
  json += '}';
  if (!cls.empty() && !has_cls) fields.push_back({"cls", cls});
  fields.push_back({contents.metadata_field, json});

  SampleRecord record{
      .source_path = std::string(entry.path()), .label = entry.label, .seek_points = std::move(seek_points)};
  if (const std::optional<ImageInfo>& image = parts[0].image) {
    record.image = {static_cast<uint8_t>(image->format), static_cast<uint8_t>(image->orientation),
                    static_cast<uint32_t>(image->width), static_cast<uint32_t>(image->height)};
  }
  ASSIGN_OR_RETURN(made.sample, WriteTarSample(split_.catalog.Key(sample), fields, std::move(record)));
  return made;
}

absl::Status SampleBuilder::Examine(Part& part) {
  if (part.field.role == Role::kOther) return absl::OkStatus();
  ASSIGN_OR_RETURN(part.image, decoder_.Open(part.bytes));
  if (split_.contents.check != Check::kFull) return absl::OkStatus();
  // The walk that finds the seek points is the check too, for the files that it accepts.
  part.seek_points = recorder_.Record(part.bytes);
  return part.seek_points ? absl::OkStatus() : decoder_.Check();
}

// `owner` is the image that a mask belongs to, as it was before it was shrunk.
absl::Status SampleBuilder::Shrink(Part& part, const Part* main, const std::optional<ImageInfo>& owner) {
  if (!part.image || !owner) return absl::OkStatus();
  const ImageInfo& image = *part.image;
  const bool is_named = part.field.role == Role::kNamedImage;
  // Its name would no longer fit its format.
  if (is_named && image.format != ImageFormat::kJpeg && image.format != ImageFormat::kPng)
    return absl::OkStatus();
  const bool is_mask =
      part.field.role == Role::kMask || (is_named && &part != main && image.format == ImageFormat::kPng);
  ImageSize size = Shrinker::SizeFor(is_mask ? *owner : image, split_.short_side);
  if (is_mask) {
    size = {std::max<int>(1, int64_t{image.width} * size.width / owner->width),
            std::max<int>(1, int64_t{image.height} * size.height / owner->height)};
  }
  if (size == ImageSize{image.width, image.height}) return absl::OkStatus();
  ASSIGN_OR_RETURN(part.shrunk, is_mask ? shrinker_.Mask(part.bytes, size)
                                        : shrinker_.Image(part.bytes, size, split_.quality));
  part.bytes = part.shrunk;
  if (split_.contents.check == Check::kFull) part.seek_points = recorder_.Record(part.bytes);
  ASSIGN_OR_RETURN(part.image, decoder_.Open(part.bytes));
  return absl::OkStatus();
}

absl::Status InFile(const absl::Status& fault, const File& file, const Catalog::Entry& sample) {
  if (file.path() == sample.path() || (!Damaged.Matches(fault) && !Unsupported.Matches(fault))) return fault;
  return Annotate(fault, "in " + Printable(file.path()) + ", ");
}

std::string SourceAsJson(std::string_view source) {
  std::string json = "\"source\": " + JsonString(ToUtf8(source));
  if (!IsUtf8(source)) json += ", \"source_hex\": " + Hex(source);
  return json;
}

}  // namespace shardpack
