#include "tools/cli/contact_sheet.h"

#include <algorithm>
#include <cmath>

#include "common/base/bytes.h"
#include "common/codec/encode.h"
#include "tools/cli/font.h"

namespace shardpack::cli {
namespace {

constexpr int kMargin = 6, kLineHeight = 12;

}  // namespace

ContactSheet::ContactSheet(int images, int side, int caption_lines)
    : side_(side),
      zoom_(side >= (caption_lines == 1 ? 192 : 384) ? 2 : 1),
      cell_height_(side + kMargin + caption_lines * kLineHeight * zoom_),
      columns_(std::ceil(std::sqrt(images))),
      painting_({kMargin + columns_ * (side + kMargin), kMargin + CeilDiv(images, columns_) * cell_height_}) {
}

size_t ContactSheet::letters() const { return side_ / (kGlyphWidth * zoom_); }

void ContactSheet::Place(int number, const RgbView& image, const std::vector<std::string>& caption) {
  const int left = kMargin + number % columns_ * (side_ + kMargin),
            top = kMargin + number / columns_ * cell_height_;
  painting_.Paste(image, left + (side_ - image.width) / 2, top + side_ - image.height);
  for (int line = 0; line < std::ssize(caption); ++line)
    painting_.Write(caption[line], left, top + side_ + 3 + line * kLineHeight * zoom_, zoom_, side_);
}

absl::StatusOr<std::string> ContactSheet::Png() const { return EncodePng(painting_.view()); }

}  // namespace shardpack::cli
