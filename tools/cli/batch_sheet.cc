#include "tools/cli/batch_sheet.h"

#include <algorithm>
#include <cmath>

#include "common/format/fields.h"
#include "common/format/objects.h"
#include "common/image/resize.h"
#include "tools/cli/contact_sheet.h"

namespace shardpack::cli {
namespace {

using shardread::Output;

constexpr int kLargestDrawnSide = 1024, kCaptionLines = 3;

// One row's image with its masks and boxes.
Painting Annotated(const shardread::Batch& batch, const Output& image, int row,
                   const std::vector<Output>& outputs, const std::vector<std::string>& classes) {
  const shardread::OutputTensor tensor = batch.tensor(image.name);
  const ImageSize size{static_cast<int>(tensor.shape[2]), static_cast<int>(tensor.shape[1])};
  Painting painting(size);
  painting.Paste({static_cast<const uint8_t*>(tensor.data) + 3 * PixelsOf(size) * row, size.width,
                  size.height, size_t{3} * size.width},
                 0, 0);
  for (const Output& output : outputs) {
    if (output.view != image.view) continue;
    if (output.kind == Output::Kind::kMask)
      painting.Tint(static_cast<const int32_t*>(batch.tensor(output.name).data) + PixelsOf(size) * row);
    if (output.kind != Output::Kind::kObjects) continue;
    const shardread::Objects& objects = batch.objects(output.name)[row];
    for (size_t i = 0; i < objects.boxes.size(); ++i) {
      const auto pixels = [&](int part) { return static_cast<int>(std::lround(objects.boxes[i][part])); };
      painting.Frame({pixels(0), pixels(1), pixels(2) - pixels(0), pixels(3) - pixels(1)}, objects.labels[i],
                     batch.labels()[row] < 0 && objects.labels[i] < std::ssize(classes)
                         ? classes[objects.labels[i]]
                         : std::to_string(objects.labels[i]),
                     1 + std::max(size.width, size.height) / 500);
    }
  }
  return painting;
}

Painting Shrunk(const RgbView& image, double scale) {
  const ImageSize size{std::max<int>(1, image.width * scale), std::max<int>(1, image.height * scale)};
  std::vector<uint8_t> pixels(3 * PixelsOf(size));
  Resizer resizer;
  const Box part =
      resizer.Prepare(image.width, image.height, {size.width, size.height, {0, 0, size.width, size.height}});
  resizer.Run(image.Crop(part), pixels.data(), size_t{3} * size.width);
  Painting painting(size);
  painting.Paste({pixels.data(), size.width, size.height, size_t{3} * size.width}, 0, 0);
  return painting;
}

void AddWrapped(std::string text, size_t letters, std::vector<std::string>& lines) {
  std::ranges::replace(text, '\n', ' ');
  while (!text.empty() && std::ssize(lines) < kCaptionLines) {
    const size_t blank = text.size() > letters ? text.rfind(' ', letters) : text.npos;
    lines.push_back(text.substr(0, std::min(blank, letters)));
    text.erase(0, blank == text.npos ? letters : blank + 1);
  }
}

}  // namespace

std::vector<Output> OutputsToDraw(const Manifest& manifest, int views, bool annotated) {
  using Kind = Output::Kind;
  const auto has = [&](const char* field) {
    return annotated && std::ranges::count(manifest.fields, field) > 0;
  };
  const bool has_masks = annotated && std::ranges::any_of(manifest.fields, [](const std::string& field) {
                           return ImageFieldRank(field) && ParsePictureName(field).is_mask;
                         });
  std::vector<Output> outputs;
  for (int view = 0; view < views; ++view) {
    const std::string number = std::to_string(view);
    outputs.push_back({.name = "image " + number, .view = view});
    if (has_masks)
      outputs.push_back({.name = "mask " + number,
                         .kind = Kind::kMask,
                         .default_value = {0},
                         .view = view,
                         .type = shardread::ElementType::kInt32,
                         .ignore = 0});
    if (has(kObjectsField))
      outputs.push_back(
          {.name = "boxes " + number, .kind = Kind::kObjects, .default_value = {0}, .view = view});
  }
  // Beside boxes, a txt field holds YOLO's rows.
  std::string caption = has("txt") && !has(kObjectsField) ? "txt" : "";
  for (const char* column : {"caption", "text"}) {
    if (annotated && caption.empty() && FindColumn(manifest.columns, column) != nullptr) caption = column;
  }
  if (!caption.empty()) outputs.push_back({"caption", Kind::kText, {caption}, {0}});
  return outputs;
}

absl::StatusOr<std::string> DrawBatch(const shardread::Batch& batch, const std::vector<Output>& outputs,
                                      const std::vector<std::string>& classes) {
  std::vector<Output> images = outputs;
  std::erase_if(images, [](const Output& output) { return output.kind != Output::Kind::kImage; });
  const int count = batch.size() * images.size();
  if (count > kMaxSheetImages)
    return InvalidArgument("a sheet holds up to %d images, and each sample has %d; lower --batch-size",
                           kMaxSheetImages, images.size());
  // The named recipes have their largest view first.
  const std::vector<int64_t> shape = batch.tensor(images[0].name).shape;
  const int side = std::max(shape[1], shape[2]);
  const bool has_captions = outputs.back().kind == Output::Kind::kText;
  ContactSheet sheet(count, std::min(side, kLargestDrawnSide), has_captions ? kCaptionLines : 1);
  for (int row = 0, place = 0; row < batch.size(); ++row) {
    std::vector<std::string> lines;
    if (const int64_t label = batch.labels()[row]; label >= 0)
      lines.push_back(absl::StrFormat("%d %s", label, classes[label]));
    if (has_captions)
      AddWrapped(batch.list(outputs.back().name)[row], std::max<size_t>(1, sheet.letters()), lines);
    if (lines.empty() && outputs.size() == images.size()) lines.emplace_back("no label");
    for (const Output& image : images) {
      Painting painting = Annotated(batch, image, row, outputs, classes);
      if (side > kLargestDrawnSide) painting = Shrunk(painting.view(), 1.0 * kLargestDrawnSide / side);
      sheet.Place(place++, painting.view(), lines);
    }
  }
  return sheet.Png();
}

}  // namespace shardpack::cli
