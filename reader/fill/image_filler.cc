#include "reader/fill/image_filler.h"

#include <algorithm>

#include "reader/fill/output_fillers.h"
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

// The shape was chosen for the planned samples' main images. A substitute is shrunk if it has to be.
absl::Status FitIntoShape(ViewJob& view, Row& row) {
  const auto [width, height] = view.size;
  const double scale = std::min(1.0 * view.shape.width / width, 1.0 * view.shape.height / height);
  if (scale >= 1) return absl::OkStatus();
  if (!row.is_substitute) {
    row.is_unfit = true;
    return Unsupported("its image comes to %d x %d pixels, but its main image made room for only %d x %d",
                       width, height, view.shape.width, view.shape.height);
  }
  view.size = {std::max<int>(1, width * scale), std::max<int>(1, height * scale)};
  view.operations.emplace_back(op::Resize{view.size});
  return absl::OkStatus();
}

bool IsMask(const CheckedOutput& output) { return output.kind == CheckedOutput::Kind::kMask; }
ElementType MaskType(const CheckedOutput& output) { return output.type.value_or(ElementType::kUint8); }
int TensorView(const CheckedOutput& output) { return output.number < 0 ? output.view : kOutputView; }

std::vector<CheckedOutput> PictureOutputs(const FillSpec& spec) {
  using Kind = CheckedOutput::Kind;
  std::vector<CheckedOutput> outputs;
  std::ranges::copy_if(spec.outputs, std::back_inserter(outputs), &CheckedOutput::is_picture);
  for (int view = 0; spec.outputs.empty() && view < std::ssize(spec.recipe.views); ++view) {
    outputs.push_back({{.name = kImagesTensor, .kind = Kind::kImage, .view = view}});
    if (spec.recipe.masks) outputs.push_back({{.name = kMasksTensor, .kind = Kind::kMask, .view = view}});
  }
  std::stable_partition(outputs.begin(), outputs.end(), std::not_fn(IsMask));
  return outputs;
}

// Null if the sample has none.
const LoadedSample::Field* PictureField(const CheckedOutput& output, const LoadedSample& sample,
                                        const Picture* main) {
  if (!output.sources.empty()) return output.sources[0].FieldIn(sample);
  const int position = main == nullptr ? -1 : IsMask(output) ? main->mask : main->image;
  return position >= 0 ? &sample.fields[position] : nullptr;
}

}  // namespace

ImageFiller::ImageFiller(const FillSpec& spec) : spec_(spec), recipe_(spec.recipe) {
  for (const CheckedOutput& output : PictureOutputs(spec)) {
    const auto group = std::ranges::find_if(groups_, [&](const Group& other) {
      return other[0].kind == output.kind && other[0].from == output.from && other[0].type == output.type &&
             other[0].ids == output.ids && other[0].ignore == output.ignore;
    });
    (group != groups_.end() ? *group : groups_.emplace_back()).push_back(output);
  }
}

TensorSpec ImageFiller::SpecFor(const CheckedOutput& output, int rows, ImageSize size) const {
  std::vector<int64_t> shape = {rows};
  if (recipe_.clip) shape.push_back(recipe_.clip->frames);
  if (IsMask(output)) {
    shape.insert(shape.end(), {size.height, size.width});
    return {output.name, TensorView(output), shape, MaskType(output)};
  }
  const TensorFormat format{size.width,
                            size.height,
                            spec_.dtype,
                            spec_.layout,
                            output.mean.value_or(recipe_.mean),
                            output.std.value_or(recipe_.std)};
  const int erasures = recipe_.erasing           ? recipe_.erasing->max_count
                       : recipe_.pad_to_multiple ? kPaddingErasures
                                                 : 0;
  return TensorSpec::Images(output.name, TensorView(output), shape, format, erasures);
}

std::vector<TensorSpec> ImageFiller::Tensors(int rows) const {
  std::vector<TensorSpec> tensors;
  for (const Group& group : groups_) {
    for (const CheckedOutput& output : group)
      tensors.push_back(SpecFor(output, rows, spec_.shapes.largest(output.view)));
  }
  return tensors;
}

void ImageFiller::Start(const StepPlan& plan, BatchData& batch) const {
  batch.bucket = plan.bucket;
  batch.view_shapes = spec_.shapes.For(recipe_, plan);
  for (const Group& group : groups_) {
    for (const CheckedOutput& output : group)
      batch.Reshape(SpecFor(output, plan.rows.size(), batch.view_shapes[output.view]));
  }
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

absl::Status ImageFiller::DrawRow(Row& row, FillTask& task) const {
  const Pictures& pictures = row.sample->pictures;
  if (pictures.ambiguous) {
    return InvalidArgument("several of its fields could be the %s; name %s in `fields`",
                           recipe_.masks ? "image or the mask" : "image",
                           recipe_.masks ? "the image and then the mask" : "one");
  }
  if (!recipe_.clip)
    return DrawFrame(row, pictures.chosen.empty() ? nullptr : pictures.chosen.data(), 0, task);
  if (pictures.chosen.empty()) return Unsupported("it has no image field");

  const std::vector<int> frames =
      DrawFrames(*recipe_.clip, task.batch.seeds[row.number], pictures.frame_count);
  std::copy(frames.begin(), frames.end(), &task.batch.frames[row.number * frames.size()]);
  for (int frame = 0; frame < std::ssize(frames); ++frame) {
    const auto picture = std::partition_point(pictures.chosen.begin(), pictures.chosen.end(),
                                              [&](const Picture& p) { return p.frame < frames[frame]; });
    RETURN_IF_ERROR(AtFrame(DrawFrame(row, &*picture, frame, task), picture->frame));
  }
  return absl::OkStatus();
}

absl::Status ImageFiller::DrawFrame(Row& row, const Picture* picture, int frame, FillTask& task) const {
  Geometry& shared = row.geometry = {};
  for (const Group& group : groups_) {
    const int image = row.number * recipe_.frames() + frame;
    const LoadedSample::Field* field = PictureField(group[0], *row.sample, picture);
    if (field == nullptr) {
      RETURN_IF_ERROR(FillMissing(group, row, image, task.batch));
      continue;
    }
    ImageJob job{.encoded = field->data,
                 .seek_points = field->seek_points,
                 .header = shared.header,
                 .image = image,
                 .clip_frame = recipe_.clip ? picture->frame : -1,
                 .lenient = recipe_.lenient,
                 .exif_orientation = shared.exif_orientation,
                 .mask_bytes = IsMask(group[0]) ? static_cast<int>(FactsOf(MaskType(group[0])).bytes) : 0,
                 .background = recipe_.background};
    if (shared.views.empty() || !IsMask(group[0])) {
      // A mask moves with the main image, even if no output holds that.
      const bool follows_main = IsMask(group[0]) && picture != nullptr;
      ASSIGN_OR_RETURN(job.header, task.renderer.ReadHeader(
                                       follows_main ? row.sample->fields[picture->image].data : job.encoded));
      job.exif_orientation = job.header.orientation;
      if (!recipe_.apply_exif) job.header.orientation = 1;
    }
    const ImageSize size = job.header.upright();
    if (const ImageSize before = task.jobs.size() > row.first_job ? task.jobs.back().header.upright() : size;
        size != before) {
      row.is_unfit = !recipe_.clip;
      return Unsupported("its %s differ in size, %d x %d and %d x %d, so they cannot share a geometry",
                         recipe_.clip ? "frames" : "images", before.width, before.height, size.width,
                         size.height);
    }
    if (shared.views.empty()) {
      shared = {job.header, job.exif_orientation};
      RETURN_IF_ERROR(DrawViews(row, frame, task.batch));
    }
    for (const CheckedOutput& output : group)
      job.views.push_back(ViewFor(output, shared.views[output.view], image, task.batch));
    task.jobs.push_back(std::move(job));
  }
  return absl::OkStatus();
}

absl::Status ImageFiller::DrawViews(Row& row, int frame, BatchData& batch) const {
  const uint64_t seed = batch.seeds[row.number];
  const ImageSize image = row.geometry.header.upright();
  std::vector<Operation> cover;
  if (recipe_.buckets) {
    ASSIGN_OR_RETURN(cover,
                     DrawCover(*recipe_.buckets, image, batch.bucket, Random(Purpose::kCover, {seed})));
  }
  row.geometry.views.resize(recipe_.views.size(), {cover});
  for (uint64_t number = 0; number < recipe_.views.size(); ++number) {
    ViewJob& view = row.geometry.views[number];
    ASSIGN_OR_RETURN(view.size, recipe_.Draw(number, recipe_.buckets ? batch.bucket : image, seed, frame,
                                             view.operations));
    view.shape = batch.view_shapes[number];
    RETURN_IF_ERROR(FitIntoShape(view, row));
    if (recipe_.erasing)
      DrawErasures(*recipe_.erasing, view.size, Random(Purpose::kErase, {seed, number}), view.erasures);
    if (frame == 0) batch.crops[number][row.number] = CropOf(view.operations, image);
  }
  return absl::OkStatus();
}

absl::Status ImageFiller::FillMissing(const Group& group, Row& row, int image, BatchData& batch) const {
  for (const CheckedOutput& output : group) {
    if (output.number < 0) return Unsupported("it has no %s", IsMask(output) ? "mask" : "image field");
    row.is_unfit = !output.may_be_missing();
    RETURN_IF_ERROR(output.NoteMissing(batch, row.number));
    const ViewJob view = ViewFor(output, {.shape = batch.view_shapes[output.view]}, image, batch);
    const size_t pixels = PixelsOf(view.shape);
    if (IsMask(output)) {
      FillWithNumbers(output.default_value, MaskType(output), pixels, view.mask);
    } else {
      std::vector<uint8_t> rgb(3 * pixels + kImageSlack);
      FillWithNumbers(output.default_value, ElementType::kUint8, 3 * pixels, rgb.data());
      view.images->Commit(image, rgb.data(), {});
    }
  }
  return absl::OkStatus();
}

ViewJob ImageFiller::ViewFor(const CheckedOutput& output, ViewJob view, int image,
                             const BatchData& batch) const {
  const NamedTensor& tensor = *batch.Find(output.name, TensorView(output));
  if (IsMask(output) || !output.colors) {
    std::erase_if(view.operations, std::not_fn(MovesPixels));
    view.erasures.clear();
  }
  if (IsMask(output)) {
    const size_t bytes = FactsOf(tensor.type).bytes * PixelsOf(view.shape);
    view.mask_output = &output;
    view.mask = static_cast<uint8_t*>(tensor.memory->values()) + image * bytes;
  } else {
    view.images = tensor.memory.get();
  }
  return view;
}

}  // namespace shardpack
