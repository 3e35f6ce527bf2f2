#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

#include "shardread/error.h"
#include "shardread/steps.h"

namespace shardread {

// The recipe steps that make one image tensor of a batch. They must give all images of a batch the same size,
// unless the recipe pads.
struct View {
  std::vector<Step> steps;
};

// timm's RandomErasing, which comes last: after normalising, and after Mixup.
struct Erasing {
  enum class Mode { kPixel, kRand, kConst };  // The fill: normal noise, one random colour a box, or 0.

  double chance = 0.25;
  int max_count = 1;  // An image gets from 1 to this many boxes, which share the area.
  Mode mode = Mode::kPixel;
  Range area = {0.02, 1.0 / 3.0};
  Range ratio = {0.3, 1.0 / 0.3};
};

// timm's Mixup and CutMix. Row i of a batch is mixed with row size - 1 - i.
struct Mixup {
  enum class Mode { kBatch, kPair, kElement };  // Whether each batch, pair or row draws its own mix.

  double mixup_alpha = 1, cutmix_alpha = 0;  // 0 turns that kind off.
  double chance = 1;                         // With 0, labels are still soft.
  double cutmix_chance = 0.5;                // The chance of CutMix when both kinds are on.
  Mode mode = Mode::kBatch;
  double label_smoothing = 0.1;
  int num_classes = 0;  // 0: as many as Reader::classes() has.
};

// Which frames of a clip a row holds. Only they are read. A sample of one image is a clip of one frame.
struct Clip {
  int frames = 3;
  // The distance between chosen frames. Gaps shrink to fit a short clip, and then frames repeat.
  int min_gap = 1, max_gap = 1;
  double reverse_chance = 0;
  bool centered = false;  // The middle of the clip, with min_gap, instead of a random part.
};

// Aspect buckets. A batch holds images of like proportions, each scaled to cover the batch's shape and
// cropped to it. That comes before the recipe steps of the views. docs/guides/buckets.md says which shape an
// image gets.
struct Bucketing {
  // Unless `sizes` lists the shapes, they have at most this area, and sides that are multiples of `step`.
  Size resolution = 1024;
  int step = 64;
  int min_side = 0, max_side = 0;  // 0: half, and twice, the side of a square of that area.
  std::vector<Size> sizes = {};
  bool upscale = true;  // False gives a small image a smaller shape.

  bool center_crop = false;  // Otherwise the crop is random.
  double flip_chance = 0;
  Interpolation interpolation = Interpolation::kLanczos;
};

// What is done to each sample. Start from one of the functions, or from views of your own.
struct SHARDREAD_API Recipe {
  // No decoding: batches hold raw samples.
  static Recipe None() { return {}; }
  // RandomResizedCrop, then RandomHorizontalFlip.
  static Recipe Train(int size = 224);
  // Resize, then CenterCrop. `resize` defaults to size / 0.875.
  static Recipe Eval(int size = 224, int resize = 0, Interpolation interpolation = Interpolation::kBilinear);
  // timm's train.py: random interpolation, and what its --aa names or, with an empty string, colour jitter.
  static Recipe Timm(int size = 224, const std::string& rand_augment = "rand-m7-mstd0.5-inc1");
  // DeiT's default recipe, with RandAugment and erasing, and DeiT III's 3-Augment.
  static Recipe Deit(int size = 224);
  static Recipe ThreeAugment(int size = 224);
  // Two views of 224 and six of 96.
  static Recipe Swav();
  // open_clip's transforms for training and for evaluation.
  static Recipe OpenClip(int size = 224);
  static Recipe OpenClipEval(int size = 224);
  // DINOv2's two global views, and then its local ones.
  static Recipe Dino(int global_size = 224, int local_size = 96, int local_count = 8);
  // Images and their masks, with one crop and flip for both.
  static Recipe Segmentation(int size = 512);
  // Three frames and their masks, augmented as in STCN's video stages.
  static Recipe Clips(int size = 384, int max_gap = 5);
  // Upright images in aspect buckets, with values from -1 to 1.
  static Recipe Buckets(int resolution = 1024, int step = 64);
  // DETR's transforms for training and for evaluation, and Detectron2's large-scale jitter.
  static Recipe Detr();
  static Recipe DetrEval();
  static Recipe LargeScaleJitter(int size = 1024);
  // Images and their masks with a random scale and a padded crop, as in mmseg, or at their own shapes.
  static Recipe Semantic(int size = 512);
  static Recipe SemanticEval();

  std::vector<View> views;  // The image is decoded once for all views.
  bool evaluation = false;  // Decides the defaults of Options::shuffle and Options::last.
  bool masks = false;       // Each image comes with its mask.
  std::optional<Clip> clip;
  std::optional<Mixup> mixup;  // For one view, without masks or a clip.
  std::optional<Erasing> erasing;
  bool apply_exif = false;  // Turns images upright first. torchvision does not.

  // Normalisation of red, green and blue, on a scale of 0 to 1. DType::kUint8 ignores it.
  std::array<float, 3> mean = {0.485f, 0.456f, 0.406f};
  std::array<float, 3> std = {0.229f, 0.224f, 0.225f};

  bool lenient = false;  // Decodes past corrupt data in a JPEG, as Pillow does. A truncated one still fails.

  std::optional<Bucketing> buckets = {};
  // If set, a view's size may vary. Its images are padded on the right and at the bottom to the batch's
  // largest, rounded up to a multiple of this. Padding is 0 after normalising.
  std::optional<Size> pad_to_multiple = {};
  // The colour behind transparent pixels. Unset, transparency is ignored, as in Pillow's convert("RGB").
  std::optional<std::array<uint8_t, 3>> background = {};
  // A box is dropped if it ends up empty, or narrower or lower than this many pixels.
  double min_box_side = 1;
  bool keep_crowds = true;
};

}  // namespace shardread
