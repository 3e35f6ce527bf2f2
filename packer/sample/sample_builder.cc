#include "packer/sample/sample_builder.h"

#include <algorithm>
#include <cmath>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/codec/jpeg_rewrite.h"
#include "common/codec/mask.h"
#include "common/format/fields.h"
#include "common/format/flat_json.h"
#include "common/format/sample_metadata.h"
#include "common/format/seek_records.h"

namespace shardpack {
namespace {

using Role = Field::Role;

// Settles which image the boxes were drawn on. The error says that they do not seem to belong to this one.
absl::Status FitObjects(SampleObjects& boxes, const ImageInfo& image) {
  const auto has_proportions_of = [&](ImageSize size) {
    constexpr double kTolerance = 0.02;
    return std::abs(std::log(boxes.width / boxes.height * size.height / size.width)) < kTolerance;
  };
  const ImageSize turned = OrientedSize(image.size(), image.orientation);
  if (boxes.width == 1 && boxes.height == 1) {
    const auto [width, height] = boxes.upright ? turned : image.size();
    std::tie(boxes.width, boxes.height) = std::pair(width, height);
    for (SampleObjects::Object& box : boxes.objects)
      std::tie(box.x, box.y, box.width, box.height) =
          std::tuple(box.x * width, box.y * height, box.width * width, box.height * height);
  } else if (!(boxes.width > 0 && boxes.height > 0)) {
    std::tie(boxes.width, boxes.height) = std::pair(image.width, image.height);
    for (const SampleObjects::Object& box : boxes.objects) {
      if (box.x >= image.width || box.y >= image.height)
        return Unsupported("a box at (%g, %g) lies outside its %d x %d pixels", box.x, box.y, image.width,
                           image.height);
    }
  } else if (!has_proportions_of(image.size())) {
    boxes.upright = has_proportions_of(turned);
    if (!boxes.upright) {
      return Unsupported("its boxes were drawn on %g x %g pixels, and it has %d x %d, so they are stretched",
                         boxes.width, boxes.height, image.width, image.height);
    }
  }
  return absl::OkStatus();
}

// An earlier tool may have shrunk the image already, and so knows better.
void NoteOriginalSize(const ImageInfo& image, NamedCells& cells) {
  for (const auto& [name, cell] : cells) {
    if (!cell.is_null() &&
        (IsSameColumnName(name, kOriginalWidthColumn) || IsSameColumnName(name, kOriginalHeightColumn)))
      return;
  }
  cells.emplace_back(kOriginalWidthColumn, Cell::Of(int64_t{image.width}));
  cells.emplace_back(kOriginalHeightColumn, Cell::Of(int64_t{image.height}));
}

}  // namespace

struct SampleBuilder::Member {
  FieldInput input;
  std::optional<ImageInfo> image;
  std::string replaced;  // Holds the input's bytes once they are replaced.
};

absl::StatusOr<BuiltSample> SampleBuilder::BuildSample(SampleInput input, const SampleSettings& settings) {
  std::vector<Member> members;
  members.reserve(input.fields.size() + 1);
  for (FieldInput& field : input.fields) {
    if (input.objects && field.field.name == kObjectsField) continue;
    Member& member = members.emplace_back(Member{std::move(field)});
    if (member.input.field.role == Role::kOther) continue;
    const absl::StatusOr<ImageInfo> image = CheckImage(member.input, settings.check);
    RETURN_IF_ERROR(InFile(image.status(), member.input.path, input.source_path));
    member.image = *image;
  }

  std::string unfit = Message(CheckFitForRecipes(members, settings.check));

  std::string misplaced_boxes;
  if (const std::optional<ImageInfo> image = members[0].image; image && input.objects) {
    misplaced_boxes = Message(FitObjects(*input.objects, *image));
    Member& boxes = members.emplace_back();
    boxes.input.field = {Role::kOther, kObjectsField};
    boxes.input.bytes = boxes.replaced = input.objects->Serialize();
    boxes.input.path = absl::StrFormat("%s.%s", StemOf(input.source_path), kObjectsField);
  }

  bool kept_large = false;
  const std::optional<ImageInfo> first = members[0].image;
  if (first && settings.short_side > 0) {
    const bool can_shrink = std::none_of(members.begin(), members.end(), [](const Member& member) {
      return member.input.field.role == Role::kMask && !Shrinker::CanShrinkMask(member.image->format);
    });
    kept_large = !can_shrink && std::min(first->width, first->height) > settings.short_side;
    ImageInfo owner = *first;
    for (Member& member : members) {
      if (!can_shrink || !member.image) continue;
      if (member.input.field.role == Role::kImage) owner = *member.image;
      RETURN_IF_ERROR(InFile(Shrink(member, &member == members.data(), owner, settings), member.input.path,
                             input.source_path));
    }
  }

  bool is_slow = false;
  for (Member& member : members) {
    if (!member.image || member.input.seek_points != "" || !NeedsRewriting(member.input.bytes)) continue;
    is_slow = true;
    if (settings.optimize_jpeg) Optimize(member);
  }

  const std::string cls = input.label == kNoLabel ? "" : std::to_string(input.label);
  bool has_cls = false;
  std::vector<FieldData> fields;
  std::vector<FieldRecord> seek_records;
  SampleMetadata metadata{std::string(input.source_path)};
  for (auto& [given, image, replaced] : members) {
    std::string name = given.field.name;
    if (image && given.field.role != Role::kNamedImage) name += image->extension;
    if (image && given.path.ends_with('.')) given.path += image->extension;
    // The packer writes these two fields itself, so a file that holds anything else gets another name.
    if (name == settings.metadata_field || (name == "cls" && (cls.empty() || given.bytes != cls)))
      name.insert(0, "source.");
    has_cls |= name == "cls";
    metadata.files.emplace_back(name, given.path);
    if (given.seek_points) seek_records.push_back({name, *std::move(given.seek_points)});
    fields.push_back({std::move(name), given.bytes});
  }

  SampleRecord record{
      .source_path = std::string(input.source_path), .label = input.label, .cells = std::move(input.cells)};
  const auto found = FindMainImage(fields, &FieldData::name);
  Member& main = members[found == fields.end() ? 0 : found - fields.begin()];
  if (main.image) record.image = FactsOf(*main.image);
  if (found != fields.end()) record.seek_points = JoinSeekRecords(std::move(seek_records), found->name);

  bool has_bad_json = false;
  for (const auto& [name, bytes] : fields) {
    record.content_hash += ContentHashTerm(name, bytes);
    if (!settings.json_keys.empty() && IsSourceJson(name, bytes))
      has_bad_json |= !PickJsonKeys(bytes, settings.json_keys, record.cells);
  }

  if (first && settings.short_side > 0 && !input.was_shrunk) NoteOriginalSize(*first, record.cells);

  if (!cls.empty()) metadata.class_name = settings.classes[input.label];
  if (members.size() == 1 && main.input.field.role == Role::kImage && main.input.path == input.source_path)
    metadata.files.clear();
  const std::string json = SerializeSampleMetadata(metadata);
  if (!cls.empty() && !has_cls) fields.push_back({"cls", cls});
  fields.push_back({settings.metadata_field, json});
  ASSIGN_OR_RETURN(TarSample sample, WriteTarSample(input.key, fields, std::move(record)));
  return BuiltSample{std::move(sample), kept_large,
                     has_bad_json,      is_slow && !settings.optimize_jpeg,
                     std::move(unfit),  std::move(misplaced_boxes)};
}

absl::Status SampleBuilder::CheckFitForRecipes(const std::vector<Member>& members, Check check) {
  std::optional<ImageInfo> owner;
  for (const auto& [input, image, replaced] : members) {
    if (!image) continue;
    const PictureName name = ParsePictureName(input.field.name);
    if (!name.is_mask) {
      if (owner && name.frame && image->size() != owner->size())
        return Unsupported("its frames differ in size, from %s on", Printable(input.path));
      if (!owner || name.frame) owner = image;
      continue;
    }
    absl::Status fit =
        check == Check::kHeader ? absl::OkStatus() : DecodeMask(input.bytes, decoder_).status();
    if (owner) fit.Update(CheckMaskSize(image->size(), owner->size(), owner->orientation));
    RETURN_IF_ERROR(Annotate(fit, "", " (" + Printable(input.path) + ")"));
  }
  return absl::OkStatus();
}

absl::StatusOr<ImageInfo> SampleBuilder::CheckImage(FieldInput& field, Check check) {
  decoder_.set_lenient(check == Check::kLenient);
  ASSIGN_OR_RETURN(const ImageInfo image, decoder_.Open(field.bytes));
  if (check == Check::kHeader || field.seek_points) return image;
  // Recording seek points checks a plain JPEG on the way. Any other image has to be decoded.
  std::optional<std::string> seek_points = recorder_.Record(field.bytes);
  if (!seek_points) RETURN_IF_ERROR(decoder_.Check());
  field.seek_points = std::move(seek_points).value_or("");
  return image;
}

// A file that cannot be rewritten exactly stays as it is.
void SampleBuilder::Optimize(Member& member) {
  std::optional<std::string> rewritten = RewriteAsSequential(member.input.bytes);
  std::optional<std::string> record = rewritten ? recorder_.Record(*rewritten) : std::nullopt;
  if (!rewritten || !record || rewritten->size() > kMaxFileBytes) return;
  member.input.bytes = member.replaced = *std::move(rewritten);
  member.input.seek_points = std::move(record);
}

// A mask shrinks by the same factor as `owner`, which is its image before that was shrunk.
absl::Status SampleBuilder::Shrink(Member& member, bool is_first, const ImageInfo& owner,
                                   const SampleSettings& settings) {
  FieldInput& input = member.input;
  const ImageInfo image = member.image.value_or(ImageInfo());
  // A further image may be a depth map, whose values JPEG would spoil.
  const bool keeps_format =
      input.field.role == Role::kNamedImage ||
      (input.field.role == Role::kImage && !is_first && !ParsePictureName(input.field.name).frame);
  // Shrinking gives a JPEG or a PNG, and no other format.
  if (keeps_format && image.format != ImageFormat::kJpeg && image.format != ImageFormat::kPng)
    return absl::OkStatus();
  const bool is_mask =
      input.field.role == Role::kMask || (keeps_format && !is_first && image.format == ImageFormat::kPng);
  ImageSize size = Shrinker::SizeFor(is_mask ? owner : image, settings.short_side);
  if (is_mask && image.size() == OrientedSize(owner.size(), owner.orientation)) {
    size = OrientedSize(size, owner.orientation);
  } else if (is_mask) {
    size = {std::max<int>(1, int64_t{image.width} * size.width / owner.width),
            std::max<int>(1, int64_t{image.height} * size.height / owner.height)};
  }
  if (size == ImageSize{image.width, image.height}) return absl::OkStatus();
  shrinker_.set_lenient(settings.check == Check::kLenient);
  ASSIGN_OR_RETURN(member.replaced, is_mask ? shrinker_.Mask(input.bytes, size)
                                            : shrinker_.Image(input.bytes, size, settings.quality));
  input.bytes = member.replaced;
  if (settings.check != Check::kHeader) input.seek_points = recorder_.Record(input.bytes);
  ASSIGN_OR_RETURN(member.image, decoder_.Open(input.bytes));
  return absl::OkStatus();
}

ImageFacts FactsOf(const ImageInfo& image) {
  return {static_cast<uint8_t>(image.format), static_cast<uint8_t>(image.orientation),
          static_cast<uint32_t>(image.width), static_cast<uint32_t>(image.height)};
}

absl::Status InFile(const absl::Status& fault, std::string_view path, std::string_view source_path) {
  return IsBadSample(fault) && path != source_path ? Annotate(fault, "in " + Printable(path) + ", ") : fault;
}

}  // namespace shardpack
