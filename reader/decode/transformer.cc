#include "reader/decode/transformer.h"

#include "common/image/orient.h"
#include "reader/decode/geometry.h"

namespace shardpack {

absl::StatusOr<shardread::Crop> Transformer::Apply(std::string_view encoded, std::string_view seek_points,
                                                   Random random, BatchMemory& batch, int row) {
  ASSIGN_OR_RETURN(const ImageInfo stored, decoder_.Open(encoded));
  const int orientation = recipe_.apply_exif ? stored.orientation : 1;
  const ImageSize image = OrientedSize({stored.width, stored.height}, orientation);
  const int size = recipe_.size;
  Box crop{0, 0, image.width, image.height};
  Resizing resizing{size, size, {0, 0, size, size}};
  if (recipe_.kind == shardread::Recipe::Kind::kTrain) {
    crop = RandomResizedCrop(image.width, image.height, recipe_, random);
    resizing.flip = random.Uniform() < recipe_.flip;
  } else {
    resizing = ResizeAndCenterCrop(image.width, image.height, EvalShortSide(recipe_), size);
  }
  resizing.filter =
      recipe_.interpolation == shardread::Interpolation::kBicubic ? Filter::kBicubic : Filter::kBilinear;

  Box needed = resizer_.Prepare(crop.width, crop.height, resizing);
  needed.x += crop.x;
  needed.y += crop.y;
  const size_t row_bytes = size_t{3} * size;
  uint8_t* target = batch.Target(row, scratch_.Reserve(row_bytes * size + kImageSlack));
  resizer_.Start(target, row_bytes);
  if (!seek_points.empty() && orientation == 1 &&
      seeker_.Decode(encoded, seek_points, needed, [this](const RgbView& strip) { resizer_.Feed(strip); })) {
    ++seek_count_;
  } else {
    ASSIGN_OR_RETURN(const RgbView pixels,
                     decoder_.Decode(StoredBox(needed, {stored.width, stored.height}, orientation)));
    resizer_.Feed(orientation == 1 ? pixels : Orient(pixels, orientation, upright_));
  }
  batch.Commit(row, target);
  return shardread::Crop{crop.x, crop.y, crop.width, crop.height, resizing.flip};
}

}  // namespace shardpack
