#pragma once

#include <optional>
#include <string>
#include <vector>

namespace shardpack {

enum class Check { kFull, kHeader };

// What the folders within a split mean.
enum class Layout { kAuto, kClasses, kFlat, kClips, kWebDataset };

// What becomes of a sample that a label file has no row for.
enum class Unlabelled { kSkip, kKeep, kFail };

struct LabelOptions {
  std::vector<std::string> files;         // Each FILE or SPLIT=FILE.
  std::string path_column, label_column;  // A name in the header, or a number from 1.
  Unlabelled unlabelled = Unlabelled::kSkip;
  std::string classes;  // A list of class names, or a dataset.
};

struct ShrinkOptions {
  static constexpr int kDefaultQuality = 90;

  int short_side = 0;  // 0 keeps every image as it is.
  std::optional<int> quality;
  bool evaluation_too = false;
};

// What to pack, and what to make of it. What is unset is worked out from the files.
struct InputOptions {
  std::vector<std::string> roots;
  Check check = Check::kFull;
  Layout layout = Layout::kAuto;
  std::optional<bool> pairs, sidecars;
  std::string image_tree, mask_tree;  // The names of two parallel folders.
  LabelOptions labels;
  ShrinkOptions shrink;
};

}  // namespace shardpack
