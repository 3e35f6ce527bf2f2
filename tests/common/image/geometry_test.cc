// Resizing and orienting.
#include <algorithm>
#include <cmath>
#include <cstring>
#include <numeric>

#include "common/image/orient.h"
#include "common/image/resize.h"
#include "hwy/targets.h"
#include "tests/support/pictures.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

double Kernel(Filter filter, double x) {
  x = std::abs(x);
  if (filter == Filter::kBilinear) return std::max(1 - x, 0.0);
  if (x < 1) return (1.5 * x - 2.5) * x * x + 1;
  return x < 2 ? -0.5 * (((x - 5) * x + 8) * x - 4) : 0;
}

Picture Transposed(Picture picture) {
  Picture result(picture.height, picture.width);
  for (int y = 0; y < picture.height; ++y) {
    for (int x = 0; x < picture.width; ++x) std::memcpy(result.at(y, x), picture.at(x, y), 3);
  }
  return result;
}

Picture Mirrored(Picture picture) {
  for (int y = 0; y < picture.height; ++y) {
    for (int x = 0; x < picture.width / 2; ++x) {
      std::swap_ranges(picture.at(x, y), picture.at(x, y) + 3, picture.at(picture.width - 1 - x, y));
    }
  }
  return picture;
}

// One pass of Pillow's resize, as plainly as it can be written.
Picture WithWidth(Picture source, int width, Filter filter) {
  if (width == source.width) return source;
  Picture result(width, source.height);
  const double scale = static_cast<double>(source.width) / width, stretch = std::max(scale, 1.0);
  const double radius = filter == Filter::kBilinear ? stretch : 2 * stretch;
  for (int x = 0; x < width; ++x) {
    const double centre = (x + 0.5) * scale;
    const int begin = std::max(static_cast<int>(std::trunc(centre - radius + 0.5)), 0);
    const int end = std::min(static_cast<int>(std::trunc(centre + radius + 0.5)), source.width);
    std::vector<double> weights;
    for (int j = begin; j < end; ++j) weights.push_back(Kernel(filter, (j - centre + 0.5) * (1 / stretch)));
    const double total = std::accumulate(weights.begin(), weights.end(), 0.0);
    for (int y = 0; y < source.height; ++y) {
      for (int channel = 0; channel < 3; ++channel) {
        int64_t sum = 1 << 21;
        for (int j = begin; j < end; ++j) {
          sum += std::llround(weights[j - begin] / total * (1 << 22)) * source.at(j, y)[channel];
        }
        result.at(x, y)[channel] = static_cast<uint8_t>(std::clamp<int64_t>(sum >> 22, 0, 255));
      }
    }
  }
  return result;
}

Picture Reference(Picture image, const Resizing& resizing) {
  const bool vertical_first = image.height > 100 * image.width && resizing.height < image.height;
  if (!vertical_first) image = WithWidth(image, resizing.width, resizing.filter);
  image = Transposed(WithWidth(Transposed(image), resizing.height, resizing.filter));
  const Picture window(WithWidth(image, resizing.width, resizing.filter).view().Crop(resizing.window));
  return resizing.flip ? Mirrored(window) : window;
}

// Checks a whole run and a run in strips on every vector unit, and that only the window is written.
void CheckResize(Resizer& resizer, const Picture& source, const Resizing& resizing, std::mt19937& random) {
  const Box& window = resizing.window;
  CAPTURE(source.width, source.height, resizing.width, resizing.height, resizing.filter, resizing.flip);
  CAPTURE(window.x, window.y, window.width, window.height);
  const Picture canvas = Noise(window.width + 2, window.height + 2, random);
  Picture expected = canvas, reference = Reference(source, resizing);
  for (int y = 0; y < window.height; ++y) {
    std::memcpy(expected.at(1, y + 1), reference.at(0, y), size_t{3} * window.width);
  }

  const Box box = resizer.Prepare(source.width, source.height, resizing);
  REQUIRE(
      (box.x >= 0 && box.y >= 0 && box.x + box.width <= source.width && box.y + box.height <= source.height));
  const Picture part(source.view().Crop(box));
  for (const int64_t target : hwy::SupportedAndGeneratedTargets()) {
    INFO(hwy::TargetName(target));
    hwy::SetSupportedTargetsForTest(target);
    Picture whole = canvas, in_strips = canvas;
    resizer.Run(part.view(), whole.at(1, 1), whole.view().stride);
    resizer.Start(in_strips.at(1, 1), in_strips.view().stride);
    for (int y = 0, rows = 0; y < part.height; y += rows) {
      rows = std::min(Between(random, 1, 9), part.height - y);
      resizer.Feed(Picture(part.view().Crop({0, y, part.width, rows})).view());
    }
    hwy::SetSupportedTargetsForTest(0);
    REQUIRE(Difference(whole.view(), expected.view()) == 0);
    REQUIRE(Difference(in_strips.view(), expected.view()) == 0);
  }
}

TEST_CASE("resizing equals the reference for any size, window, filter and flip") {
  std::mt19937 random(1);
  Resizer resizer;
  for (int round = 0; round < 400; ++round) {
    const int limit = round % 4 == 0 ? 6 : 60;
    Picture source = Noise(Between(random, 1, 2 * limit), Between(random, 1, limit), random);
    // Hard edges make the cubic overshoot.
    if (round % 3 == 0) {
      for (uint8_t& byte : source.bytes) byte = byte < 128 ? 0 : 255;
    }
    Resizing resizing;
    resizing.width = round % 7 == 0 ? source.width : Between(random, 1, limit);
    resizing.height = round % 11 == 0 ? source.height : Between(random, 1, limit);
    resizing.window = random() % 2 == 0 ? RandomBox(resizing.width, resizing.height, random)
                                        : Box{0, 0, resizing.width, resizing.height};
    resizing.filter = random() % 2 == 0 ? Filter::kBilinear : Filter::kBicubic;
    resizing.flip = random() % 2 == 0;
    CheckResize(resizer, source, resizing, random);
  }
}

TEST_CASE("resizing equals the reference for usual and extreme shapes") {
  struct Shape {
    int source_width, source_height, width, height;
  };
  std::mt19937 random(2);
  Resizer resizer;
  for (const Shape& shape :
       {Shape{300, 260, 224, 224}, Shape{9000, 2, 2, 3}, Shape{2, 9000, 3, 2}, Shape{1, 1, 50, 50},
        Shape{4, 400, 7, 90}, Shape{4, 401, 7, 90}, Shape{4, 401, 7, 402}}) {
    const Picture source = Noise(shape.source_width, shape.source_height, random);
    for (const Filter filter : {Filter::kBilinear, Filter::kBicubic}) {
      const Box window = {0, 0, shape.width, shape.height};
      CheckResize(resizer, source, {shape.width, shape.height, window, filter, filter == Filter::kBicubic},
                  random);
    }
  }
}

TEST_CASE("a window needs only the source under it") {
  Resizer resizer;
  CHECK(resizer.Prepare(100, 80, {100, 80, {10, 20, 30, 40}, Filter::kBicubic}) == Box{10, 20, 30, 40});
  CHECK(resizer.Prepare(200, 160, {100, 80, {10, 20, 30, 40}}) == Box{19, 39, 62, 82});
}

TEST_CASE("each EXIF orientation turns the image its own way, and boxes follow") {
  std::mt19937 random(3);
  const Picture stored = Noise(7, 4, random);
  const auto turn_right = [](const Picture& picture) { return Mirrored(Transposed(picture)); };
  const Picture quarter = turn_right(stored), half = turn_right(quarter), three_quarters = turn_right(half);
  const Picture upright[] = {
      stored,  Mirrored(stored),         half,          Mirrored(half), Mirrored(quarter),
      quarter, Mirrored(three_quarters), three_quarters};
  RgbBuffer buffer;
  for (int orientation = 1; orientation <= 8; ++orientation) {
    CAPTURE(orientation);
    const Picture& expected = upright[orientation - 1];
    CHECK(OrientedSize({7, 4}, orientation) == ImageSize{expected.width, expected.height});
    CHECK(Difference(Orient(stored.view(), orientation, buffer), expected.view()) == 0);
    for (int round = 0; round < 10; ++round) {
      const Box box = RandomBox(expected.width, expected.height, random);
      const RgbView part = stored.view().Crop(StoredBox(box, {7, 4}, orientation));
      CHECK(Difference(Orient(part, orientation, buffer), expected.view().Crop(box)) == 0);
    }
  }
}

}  // namespace
}  // namespace shardpack::testing
