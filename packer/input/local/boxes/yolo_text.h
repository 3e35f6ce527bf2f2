// YOLO's files of labels and of class names, as people save them.
#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "common/format/objects.h"

namespace shardpack {

inline constexpr uint64_t kMaxYoloFileBytes = 4 << 20;

struct YoloRow {
  size_t line = 0;
  SampleObjects::Object box;  // In shares of the image's sides.
  std::string fault;          // If set, the row gives no box.
};

// The text is as DecodeText gives it. A row that repeats another is left out. Unless `has_keypoints`, a long
// row is a polygon, and gives its bounds.
std::vector<YoloRow> ParseYoloRows(std::string_view text, bool has_keypoints = false);

struct YoloNames {
  std::map<int32_t, std::string> names;
  bool has_keypoints = false;
};

// What `names` lists in a data.yaml. It is empty if there is no such key.
absl::StatusOr<YoloNames> ParseYoloYaml(std::string_view text);

bool IsYaml(std::string_view path);
bool IsYoloNameList(std::string_view path);  // Such as classes.txt or obj.names.

// For an archive, whose members pass by before the layout is known.
bool MayBeYoloFile(std::string_view path);
bool IsWorthKeepingForYolo(std::string_view path, const std::string& bytes);

}  // namespace shardpack
