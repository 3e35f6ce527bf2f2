// COCO's JSON, and the formats that copy it, such as LVIS's.
#pragma once

#include <map>
#include <streambuf>
#include <string>
#include <vector>

#include "packer/input/local/boxes/box_faults.h"

namespace shardpack {

struct CocoFile {
  struct Image {
    std::string file_name;
    Cell id;
    SampleObjects boxes;
  };

  static absl::StatusOr<CocoFile> Read(const std::string& path, BoxFaults& faults,
                                       const InputContext& context);
  static absl::StatusOr<CocoFile> Parse(std::streambuf& text, const std::string& shown, BoxFaults& faults,
                                        const std::stop_token& stop);

  std::string shown, split;  // The second is empty unless the user named one.
  std::vector<Image> images;
  std::map<int32_t, std::string> categories;
  bool has_outlines = false;  // Segmentations or keypoints, which are not packed.
};

}  // namespace shardpack
