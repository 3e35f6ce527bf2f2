#pragma once

#include <optional>
#include <string>
#include <vector>

#include "common/format/sample_metadata.h"
#include "packer/input/option_spelling.h"
#include "packer/sample/sample_input.h"

namespace shardpack {

// What the folders within a split mean.
enum class Layout { kAuto, kClasses, kFlat, kClips, kWebDataset };

// What becomes of a sample that a label file has no row for.
enum class Unlabelled { kSkip, kKeep, kFail };

// How the names of new classes are sorted: as in torchvision, or as in timm.
enum class ClassOrder { kCodePoint, kNatural };

struct LabelOptions {
  std::vector<std::string> files;         // Each FILE or SPLIT=FILE.
  std::string path_column, label_column;  // A name in the header, or a number from 1.
  std::optional<Unlabelled> unlabelled;   // kSkip by default.
  std::string classes;                    // A list of class names, or a dataset.
  std::optional<ClassOrder> order;        // kCodePoint by default.
};

struct ShrinkOptions {
  static constexpr int kDefaultQuality = 90;

  int short_side = 0;  // 0 keeps every image as it is.
  std::optional<int> quality;
  bool evaluation_too = false;
};

// What to pack and how to interpret it. Options that are left unset are worked out from the files.
struct InputOptions {
  std::vector<std::string> roots;
  Check check = Check::kFull;
  Layout layout = Layout::kAuto;
  std::vector<std::string> files,
      fields;  // Patterns. Each field is NAME=PATTERN, or NAME=COLUMN for Parquet.
  std::optional<bool> pairs, sidecars;
  std::string image_tree, mask_tree;  // The names of two parallel folders.
  LabelOptions labels;
  std::vector<std::string> boxes;  // COCO's annotations, each FILE or SPLIT=FILE.
  ShrinkOptions shrink;
  bool optimize_jpeg = false;
  std::vector<std::string> columns;  // Of the label files, or else keys of the samples' JSON.
  std::vector<std::string> where;    // Filters, if the roots are datasets.
  std::string config, image_column;  // For Parquet.

  // `has_own_json` says whether any sample has a field named "json", which the metadata then leaves to it.
  SampleSettings Settings(std::vector<std::string> classes, bool has_own_json, bool may_shrink) const {
    const int side = may_shrink ? shrink.short_side : 0;
    return {.check = check,
            .short_side = side,
            .quality = side > 0 ? shrink.quality.value_or(ShrinkOptions::kDefaultQuality) : 0,
            .metadata_field = std::string(has_own_json ? kMetadataField : kShortMetadataField),
            .classes = std::move(classes),
            .optimize_jpeg = optimize_jpeg};
  }
};

}  // namespace shardpack
