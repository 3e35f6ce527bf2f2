// What a batch holds of its samples. docs/reference/outputs.md gives the rules of each kind.
#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "shardread/tensor.h"

namespace shardread {

//   options.outputs = {{"image", Output::Kind::kImage}, {"caption", Output::Kind::kText, {"txt"}}};
struct Output {
  enum class Kind {
    // These give Batch::tensor.
    kImage,  // Without `from`, the main image. All of a sample's images and masks share their random draws.
    kMask,   // Without `from`, the main image's mask.
    kLabel,
    kId,
    kArray,     // The .npy arrays of a field, stacked.
    kColumn,    // The numbers of one column or several. A column of text gives Batch::list instead.
    kMultiHot,  // float32: for each of Reader::multi_hot_values, whether the column holds it.
    // These give Batch::list.
    kPath,
    kText,  // One of the texts in the fields or columns, drawn at random.
    kJson,  // The field's whole text, which is valid JSON and has `key`.
    kBytes,
    // These follow a view of the first image. The last gives Batch::objects, and the others give
    // Batch::tensor.
    kOriginalSize,  // int64 (rows, 2): the height and width before any shrinking.
    kCropOffset,    // int64 (rows, 2): the crop's top and left in the resized, flipped image.
    kPixelMask,     // bool (rows, height, width): true on the pixels that are not padding.
    kObjects,
  };
  enum class BoxFormat { kXyxy, kXywh, kCxcywh };

  std::string name;  // In the batch.
  Kind kind = Kind::kImage;
  std::vector<std::string> from = {};  // Fields, which need no extension, or columns.
  // Unless it is empty, a sample may lack the output. Its row of a tensor then holds these numbers: a whole
  // row, a colour, or one for all. Its item of a list is "".
  std::vector<double> default_value = {};

  int view = 0;        // Of an image or a mask, or of what follows one.
  bool colors = true;  // Whether an image takes the recipe steps that move no pixel, and erasing.
  std::optional<std::array<float, 3>> mean = {}, std = {};  // Of an image, in the place of the recipe's.
  std::optional<ElementType> type = {};  // Of a column's tensor, or kInt32 for a mask of large values.

  std::string key = {};                  // Of a text or JSON: the member of the field's JSON object.
  bool lines = false;                    // Whether each line of a text is one to choose from.
  double drop_chance = 0;                // The chance that a text is replaced by "".
  std::vector<std::string> values = {};  // Of a multi-hot tensor. Empty: all that the datasets have.
  std::string separators = {};  // Of a multi-hot tensor: each of these bytes parts the values in a text.

  // Of a mask: the training id of each stored one. If there are any, all other stored ids become `ignore`.
  std::map<int32_t, int32_t> ids = {};
  int32_t ignore = 255;  // It also pads a mask.
  BoxFormat box_format = BoxFormat::kXyxy;
  bool normalized = false;  // Divides the boxes by the image's size without the batch's padding.
};

// The boxes that are left in one image of a batch, in host memory.
struct Objects {
  std::vector<std::array<float, 4>> boxes = {};
  std::vector<int64_t> labels = {}, iscrowd = {};
  int64_t image_id = 0;  // As in the annotations, or else the sample's id.
};

// A contiguous tensor whose first size is the batch's rows. It lies where the batch's images would, and you
// may write to it.
struct OutputTensor {
  void* data = nullptr;
  std::vector<int64_t> shape;
  ElementType type = ElementType::kUint8;
};

}  // namespace shardread
