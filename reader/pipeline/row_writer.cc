#include "reader/pipeline/row_writer.h"

#include <algorithm>
#include <cstring>

#include "reader/cpu/mixup.h"
#include "reader/recipe/clip.h"
#include "reader/recipe/erasing.h"

namespace shardpack {

absl::Status RowWriter::Write(const LoadedSample& sample, int row, BatchData& batch) {
  if (sample.fields.empty()) return Unsupported("it has no image field");
  if (sample.pictures.ambiguous) {
    return InvalidArgument("several of its fields could be the %s; name %s in `fields`",
                           recipe_.masks ? "image or the mask" : "image",
                           recipe_.masks ? "the image and then the mask" : "one");
  }
  const std::vector<Picture>& pictures = sample.pictures.chosen;
  if (!recipe_.clip)
    return WritePicture(sample, pictures.empty() ? Picture() : pictures.front(), row, 0, batch);

  const std::vector<int> frames = DrawFrames(*recipe_.clip, batch.seeds[row], sample.pictures.frame_count);
  std::copy(frames.begin(), frames.end(), &batch.frames[row * frames.size()]);
  for (int frame = 0; frame < std::ssize(frames); ++frame) {
    const auto picture = std::partition_point(pictures.begin(), pictures.end(),
                                              [&](const Picture& p) { return p.frame < frames[frame]; });
    if (const absl::Status status = WritePicture(sample, *picture, row, frame, batch); !status.ok())
      return Annotate(status, absl::StrFormat("at frame %d, ", picture->frame));
  }
  return absl::OkStatus();
}

absl::Status RowWriter::WritePicture(const LoadedSample& sample, const Picture& picture, int row, int frame,
                                     BatchData& batch) {
  if (recipe_.masks && picture.mask < 0) return Unsupported("it has no mask");
  RETURN_IF_ERROR(transformer_.Open(sample.fields[picture.image].data, batch.seeds[row], frame));
  const int views = batch.views.size(), image = row * recipe_.frames() + frame;
  targets_.resize(views);
  for (int view = 0; view < views; ++view) targets_[view] = batch.views[view].memory->Target(image);
  if (recipe_.mixup) {
    const bool later = row > PartnerOf(row, batch.ids.size());
    targets_[0] = unmixed_[later].Reserve(3 * batch.views[0].format.pixels());
  }
  RETURN_IF_ERROR(
      transformer_.Render(picture.image == sample.pictures.main_image ? sample.seek_points : "", targets_));

  for (int view = 0; view < views; ++view) {
    uint8_t* pixels = transformer_.pixels(view);
    if (frame == 0) batch.views[view].crops[row] = transformer_.crop(view);
    if (!recipe_.mixup) {
      Commit(view, row, frame, pixels, batch);
    } else if (pixels != targets_[view]) {
      std::memcpy(targets_[view], pixels, 3 * batch.views[view].format.pixels());
    }
  }
  if (!recipe_.masks) return absl::OkStatus();
  for (int view = 0; view < views; ++view)
    targets_[view] = batch.views[view].memory->ExtraTarget() + image * batch.views[view].format.pixels();
  return transformer_.RenderMask(sample.fields[picture.mask].data, targets_);
}

void RowWriter::MixPair(int row, uint64_t batch_seed, BatchData& batch) {
  using Mode = shardread::Mixup::Mode;
  const shardread::Mixup& mixup = *recipe_.mixup;
  const BatchData::View& view = batch.views[0];
  const ImageSize size = recipe_.sequences[0].size();
  const int pair[] = {row, PartnerOf(row, batch.ids.size())};
  const bool alone = pair[0] == pair[1];
  for (int side = 0; side < (alone ? 1 : 2); ++side) {
    const int own = pair[side];
    const uint64_t seed =
        mixup.mode == Mode::kBatch ? batch_seed : batch.seeds[mixup.mode == Mode::kPair ? row : own];
    const Mix mix = alone ? Mix() : DrawMix(mixup, size, Random(Purpose::kMix, {seed}));
    uint8_t* out = view.memory->Target(own);
    if (out == nullptr) out = mixed_.Reserve(3 * view.format.pixels());
    MixImages(mix, size, unmixed_[side].data(), unmixed_[alone ? 0 : 1 - side].data(), out);
    Commit(0, own, 0, out, batch);
    const size_t classes = mixup.num_classes;
    MixLabels(mix, mixup.label_smoothing, batch.labels[own], batch.labels[pair[1 - side]],
              {reinterpret_cast<float*>(view.memory->ExtraTarget()) + own * classes, classes});
  }
}

void RowWriter::Commit(int view, int row, int frame, uint8_t* pixels, BatchData& batch) {
  if (recipe_.erasing) {
    DrawErasures(*recipe_.erasing, recipe_.sequences[view].size(),
                 Random(Purpose::kErase, {batch.seeds[row], static_cast<uint64_t>(view)}), erasures_);
  }
  batch.views[view].memory->Commit(row * recipe_.frames() + frame, pixels, erasures_);
}

}  // namespace shardpack
