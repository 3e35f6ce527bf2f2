#include "reader/fill/geometry_filler.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "absl/strings/numbers.h"
#include "common/format/objects.h"
#include "reader/fill/output_fillers.h"
#include "reader/recipe/follow.h"

namespace shardpack {
namespace {

class GeometryFiller : public OutputFiller {
 public:
  GeometryFiller(const FillSpec& spec, const CheckedOutput& output) : OutputFiller(output), spec_(spec) {}

 protected:
  const ViewJob& ViewOf(const Row& row) const { return row.geometry.views[output_.view]; }

  Region Followed(const Region& region, const Row& row, Edges edges) const {
    return Follow(region, row.geometry.header.upright(), ViewOf(row).operations, edges);
  }

  const FillSpec& spec_;
};

// An original size or a crop's offset. Both are zero in a row without an image.
class PairFiller final : public GeometryFiller {
 public:
  using GeometryFiller::GeometryFiller;

  std::vector<TensorSpec> Tensors(int rows) const override {
    return {{output_.name, kOutputView, {rows, 2}, ElementType::kInt64}};
  }

 private:
  absl::StatusOr<bool> FillRow(const Row& row, BatchData& batch) const override {
    int64_t* const out = Values<int64_t>(batch) + ptrdiff_t{2} * row.number;
    out[0] = out[1] = 0;
    if (row.geometry.views.empty()) return true;
    if (output_.kind == CheckedOutput::Kind::kCropOffset) {
      const Region whole = Followed(Region::Whole(row.geometry.header.upright()), row, Edges::kOpen);
      std::tie(out[0], out[1]) = std::pair(std::llround(-whole.top), std::llround(-whole.left));
      return true;
    }
    ASSIGN_OR_RETURN(const ImageSize stored, OriginalSize(row, batch.sources[row.number]));
    const ImageSize size = OrientedSize(stored, row.geometry.header.orientation);
    std::tie(out[0], out[1]) = std::pair(size.height, size.width);
    return true;
  }

  absl::StatusOr<ImageSize> OriginalSize(const Row& row, int source) const {
    const auto side = [&](const OutputSource& column) {
      const Cell* cell = column.CellIn(*row.sample);
      double pixels = 0;
      if (cell == nullptr || !absl::SimpleAtod(cell->Text(), &pixels)) return 0;
      return pixels > 0 && pixels <= INT32_MAX ? static_cast<int>(pixels) : 0;
    };
    const ImageSize noted{side(output_.sources[0]), side(output_.sources[1])},
        own = row.geometry.header.stored;
    if (PixelsOf(noted) > 0) return noted;
    if (spec_.datasets[source]->manifest().short_side == 0) return own;
    return InvalidArgument(
        "its image may have been shrunk when it was packed, and the columns %s and %s do not say from what "
        "size; pack it again, or add them with 'shardpack annotate'",
        kOriginalWidthColumn, kOriginalHeightColumn);
  }
};

class PixelMaskFiller final : public GeometryFiller {
 public:
  using GeometryFiller::GeometryFiller;

  std::vector<TensorSpec> Tensors(int rows) const override {
    return {SpecFor(rows, spec_.shapes.largest(output_.view))};
  }

  void Start(const StepPlan& plan, BatchData& batch) const override {
    batch.Reshape(SpecFor(plan.rows.size(), batch.view_shapes[output_.view]));
  }

 private:
  TensorSpec SpecFor(int rows, ImageSize shape) const {
    return {output_.name, kOutputView, {rows, shape.height, shape.width}, ElementType::kBool};
  }

  absl::StatusOr<bool> FillRow(const Row& row, BatchData& batch) const override {
    const ImageSize shape = batch.view_shapes[output_.view];
    uint8_t* const out = Values<uint8_t>(batch) + row.number * PixelsOf(shape);
    std::memset(out, 0, PixelsOf(shape));
    if (row.geometry.views.empty()) return true;
    const Region image = Followed(Region::Whole(row.geometry.header.upright()), row, Edges::kClipped);
    const int64_t left = std::llround(image.left), width = std::llround(image.right) - left;
    for (int64_t y = std::llround(image.top); y < std::llround(image.bottom); ++y)
      std::memset(out + y * shape.width + left, 1, width);
    return true;
  }
};

class ObjectsFiller final : public GeometryFiller {
 public:
  using GeometryFiller::GeometryFiller;

  void Start(const StepPlan& plan, BatchData& batch) const override {
    batch.outputs[output_.number].objects.resize(plan.rows.size());
  }

 private:
  absl::StatusOr<bool> FillRow(const Row& row, BatchData& batch) const override {
    shardread::Objects& out = batch.outputs[output_.number].objects[row.number];
    out = {.image_id = batch.ids[row.number]};
    const LoadedSample::Field* field = output_.sources[0].FieldIn(*row.sample);
    if (field == nullptr) return false;
    ASSIGN_OR_RETURN(const SampleObjects stored, SampleObjects::Parse(field->data));
    out.image_id = stored.image_id.value_or(out.image_id);
    if (row.geometry.views.empty()) return true;

    const CheckedRecipe& recipe = spec_.recipe;
    // If the image has a label, the classes are not those of its boxes.
    const std::span<const int64_t> labels =
        row.sample->label == kNoLabel ? spec_.labels[batch.sources[row.number]] : std::span<const int64_t>();
    for (const SampleObjects::Object& object : stored.objects) {
      if (object.is_crowd && !recipe.keep_crowds) continue;
      const Region box = Followed(InImage(object, stored, row.geometry), row, Edges::kClipped);
      // In single precision, as the trainer will see it.
      const float width = static_cast<float>(box.right) - static_cast<float>(box.left),
                  height = static_cast<float>(box.bottom) - static_cast<float>(box.top);
      if (const float side = std::min(width, height); !(side > 0 && side >= recipe.min_box_side)) continue;
      out.boxes.push_back(Formatted(box, ViewOf(row).size));
      out.labels.push_back(object.label < std::ssize(labels) ? labels[object.label] : object.label);
      out.iscrowd.push_back(object.is_crowd);
    }
    return true;
  }

  // The box in the pixels of the image as it is decoded, which may be smaller or turned otherwise.
  static Region InImage(const SampleObjects::Object& object, const SampleObjects& stored,
                        const Geometry& geometry) {
    Region box{object.x / stored.width, object.y / stored.height, (object.x + object.width) / stored.width,
               (object.y + object.height) / stored.height};
    if (stored.upright) box = Turned(box, InverseOrientation(geometry.exif_orientation));
    box = Turned(box, geometry.header.orientation);
    const auto [width, height] = geometry.header.upright();
    return {box.left * width, box.top * height, box.right * width, box.bottom * height};
  }

  // In shares of the image's sides.
  static Region Turned(Region box, int orientation) {
    if (MirrorsX(orientation)) box = {1 - box.right, box.top, 1 - box.left, box.bottom};
    if (MirrorsY(orientation)) box = {box.left, 1 - box.bottom, box.right, 1 - box.top};
    return Transposes(orientation) ? Region{box.top, box.left, box.bottom, box.right} : box;
  }

  std::array<float, 4> Formatted(const Region& box, ImageSize image) const {
    using Format = shardread::Output::BoxFormat;
    std::array<double, 4> numbers = {box.left, box.top, box.width(), box.height()};
    if (output_.box_format == Format::kXyxy) numbers = {box.left, box.top, box.right, box.bottom};
    if (output_.box_format == Format::kCxcywh)
      numbers = {(box.left + box.right) / 2, (box.top + box.bottom) / 2, box.width(), box.height()};
    std::array<float, 4> out{};
    for (int i = 0; i < 4; ++i)
      out[i] = numbers[i] / (!output_.normalized ? 1 : i % 2 == 0 ? image.width : image.height);
    return out;
  }
};

}  // namespace

std::unique_ptr<const Filler> NewGeometryFiller(const FillSpec& spec, const CheckedOutput& output) {
  if (output.kind == CheckedOutput::Kind::kObjects) return std::make_unique<ObjectsFiller>(spec, output);
  if (output.kind == CheckedOutput::Kind::kPixelMask) return std::make_unique<PixelMaskFiller>(spec, output);
  return std::make_unique<PairFiller>(spec, output);
}

}  // namespace shardpack
