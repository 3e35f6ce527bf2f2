#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"
#include "tools/cli/painting.h"

namespace shardpack::cli {

// Images in a grid of squares, each above a caption.
class ContactSheet {
 public:
  ContactSheet(int images, int side, int caption_lines = 1);

  size_t letters() const;  // That fit on a line.

  // What is not ASCII shows as '?', and what does not fit is cut.
  void Place(int number, const RgbView& image, const std::vector<std::string>& caption);
  absl::StatusOr<std::string> Png() const;

 private:
  const int side_, zoom_, cell_height_, columns_;
  Painting painting_;
};

}  // namespace shardpack::cli
