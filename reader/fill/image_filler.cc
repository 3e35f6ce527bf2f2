#include "reader/fill/image_filler.h"

#include <algorithm>

#include "reader/recipe/clip.h"
#include "reader/recipe/erasing.h"

namespace shardpack {
namespace {

shardread::Crop CropOf(const std::vector<Operation>& operations, ImageSize image) {
  const auto* first = operations.empty() ? nullptr : std::get_if<op::Crop>(&operations.front());
  const Box box = first != nullptr ? first->box : Box{0, 0, image.width, image.height};
  bool flipped = false;
  for (const Operation& operation : operations)
    flipped ^= std::holds_alternative<op::FlipHorizontally>(operation);
  return {box.x, box.y, box.width, box.height, flipped};
}

}  // namespace

std::vector<TensorSpec> ImageFiller::Tensors(int rows) const {
  std::vector<TensorSpec> tensors;
  for (int view = 0; view < std::ssize(recipe_.sequences); ++view) {
    const auto [width, height] = recipe_.sequences[view].size();
    std::vector<int64_t> shape = {rows};
    if (recipe_.clip) shape.push_back(recipe_.clip->frames);
    tensors.push_back(TensorSpec::Images(
        kImagesTensor, view, shape, {width, height, spec_.dtype, spec_.layout, recipe_.mean, recipe_.std},
        recipe_.erasing ? recipe_.erasing->max_count : 0));
    shape.insert(shape.end(), {height, width});
    if (recipe_.masks) tensors.push_back({kMasksTensor, view, shape});
  }
  return tensors;
}

void ImageFiller::Start(const StepPlan& plan, BatchData& batch) const {
  batch.crops.assign(recipe_.views.size(), std::vector<shardread::Crop>(plan.rows.size()));
  if (recipe_.clip) batch.frames.resize(plan.rows.size() * recipe_.clip->frames);
}

void ImageFiller::Fill(FillTask& task) const {
  for (Row& row : task.rows) {
    if (!row.fault.ok()) continue;
    row.first_job = task.jobs.size();
    row.fault = DrawRow(row, task);
    if (!row.fault.ok()) task.jobs.resize(row.first_job);
    row.end_job = task.jobs.size();
  }
}

absl::Status ImageFiller::DrawRow(const Row& row, FillTask& task) const {
  const Pictures& pictures = row.sample->pictures;
  if (row.sample->fields.empty()) return Unsupported("it has no image field");
  if (pictures.ambiguous) {
    return InvalidArgument("several of its fields could be the %s; name %s in `fields`",
                           recipe_.masks ? "image or the mask" : "image",
                           recipe_.masks ? "the image and then the mask" : "one");
  }
  if (!recipe_.clip)
    return DrawPicture(row, pictures.chosen.empty() ? Picture() : pictures.chosen.front(), 0, task);

  const std::vector<int> frames =
      DrawFrames(*recipe_.clip, task.batch.seeds[row.number], pictures.frame_count);
  std::copy(frames.begin(), frames.end(), &task.batch.frames[row.number * frames.size()]);
  for (int frame = 0; frame < std::ssize(frames); ++frame) {
    const auto picture = std::partition_point(pictures.chosen.begin(), pictures.chosen.end(),
                                              [&](const Picture& p) { return p.frame < frames[frame]; });
    RETURN_IF_ERROR(AtFrame(DrawPicture(row, *picture, frame, task), picture->frame));
  }
  return absl::OkStatus();
}

absl::Status ImageFiller::DrawPicture(const Row& row, const Picture& picture, int frame,
                                      FillTask& task) const {
  const LoadedSample& sample = *row.sample;
  if (recipe_.masks && picture.mask < 0) return Unsupported("it has no mask");
  ImageJob job{.encoded = sample.fields[picture.image].data,
               .seek_points = sample.fields[picture.image].seek_points,
               .mask = recipe_.masks ? sample.fields[picture.mask].data : "",
               .views = std::vector<ViewJob>(recipe_.views.size()),
               .image = row.number * recipe_.frames() + frame,
               .clip_frame = recipe_.clip ? picture.frame : -1,
               .lenient = recipe_.lenient};
  ASSIGN_OR_RETURN(job.header, task.renderer.ReadHeader(job.encoded));
  job.exif_orientation = job.header.orientation;
  if (!recipe_.apply_exif) job.header.orientation = 1;
  const ImageSize image = job.header.upright();
  if (const ImageSize before = frame > 0 ? task.jobs.back().header.upright() : image; image != before) {
    return Unsupported("its frames differ in size, %d x %d and %d x %d, so they cannot share a geometry",
                       before.width, before.height, image.width, image.height);
  }

  const uint64_t seed = task.batch.seeds[row.number];
  for (uint64_t number = 0; number < job.views.size(); ++number) {
    ViewJob& view = job.views[number];
    const Sequence& sequence = recipe_.sequences[number];
    RETURN_IF_ERROR(sequence.Draw(image, Random(Purpose::kView, {seed, number}),
                                  Random(Purpose::kFrame, {seed, number, static_cast<uint64_t>(frame)}),
                                  view.operations));
    view.size = sequence.size();
    if (recipe_.erasing)
      DrawErasures(*recipe_.erasing, view.size, Random(Purpose::kErase, {seed, number}), view.erasures);
    if (frame == 0) task.batch.crops[number][row.number] = CropOf(view.operations, image);
    const NamedTensor& images = *task.batch.Find(kImagesTensor, number);
    view.images = images.memory.get();
    if (const NamedTensor* masks = task.batch.Find(kMasksTensor, number))
      view.mask = static_cast<uint8_t*>(masks->memory->values()) + job.image * images.format->pixels();
  }
  task.jobs.push_back(std::move(job));
  return absl::OkStatus();
}

}  // namespace shardpack
