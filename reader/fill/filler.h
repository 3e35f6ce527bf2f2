// A filler adds one kind of content to batches, such as images or soft labels.
#pragma once

#include <memory>
#include <span>
#include <vector>

#include "reader/fill/batch_data.h"
#include "reader/fill/checked_output.h"
#include "reader/fill/renderer.h"
#include "reader/fill/view_shapes.h"

namespace shardpack {

// Everything that decides what a batch holds of its samples.
struct FillSpec {
  Datasets datasets;
  std::vector<std::vector<int64_t>> labels;  // By source: what each of its own labels becomes.
  FieldChoice fields;
  CheckedRecipe recipe;
  ViewShapes shapes;
  std::vector<CheckedOutput> outputs;
  shardread::DType dtype = shardread::DType::kUint8;
  shardread::Layout layout = shardread::Layout::kNHWC;
  bool on_device = false, decodes_on_device = false;
  bool replaces_bad_samples = false;

  uint64_t memory_limit = uint64_t{1} << 40;
  uint64_t window_bytes = 0;  // Of all the rank's partitions.
  int threads = 1;
};

// What all the images and masks of one frame share. The first of them decides it.
struct Geometry {
  ImageHeader header;
  int exif_orientation = 1;
  std::vector<ViewJob> views;  // Without their tensors. It is empty if the frame has no image.
};

// A row of a batch while it is filled. The batch already has its id, label and seed.
struct Row {
  int number = 0;
  std::shared_ptr<const LoadedSample> sample;
  // What is wrong with the sample. A filler may set it, and later fillers then leave the row out.
  absl::Status fault;
  size_t first_job = 0, end_job = 0;
  bool is_unfit = false;       // The fault is that it does not fit an output, so no decoding failed.
  bool is_substitute = false;  // The batch was not planned for it.
  Geometry geometry = {};      // Of its last frame, once the ImageFiller has run.
};

// A row, or two partners, which one thread takes through all the fillers and then through its renderer.
struct FillTask {
  BatchData& batch;
  uint64_t batch_seed;
  std::span<Row> rows;
  Renderer& renderer;
  std::vector<ImageJob> jobs;
};

// Threads share a filler, each with other rows. A row is filled again if its or its partner's sample is bad.
class Filler {
 public:
  virtual ~Filler() = default;

  // The tensors that it adds to a batch of this many rows, each at the largest that it can be.
  virtual std::vector<TensorSpec> Tensors(int /*rows*/) const { return {}; }
  // Prepares a new batch, whose tensors have no memory yet. It may give its own ones a smaller shape.
  virtual void Start(const StepPlan& /*plan*/, BatchData& /*batch*/) const {}
  // Whether it needs each row together with its partner, the row as far from the batch's other end.
  virtual bool NeedsPartners() const { return false; }

  virtual void Fill(FillTask& task) const = 0;
};

// Adds to a fault which frame of a clip it is in. A negative frame stands for an image outside any clip.
inline absl::Status AtFrame(const absl::Status& fault, int frame) {
  return fault.ok() || frame < 0 ? fault : Annotate(fault, absl::StrFormat("at frame %d, ", frame));
}

// In the order in which they run. `spec` must outlive them.
std::vector<std::unique_ptr<const Filler>> MakeFillers(const FillSpec& spec);

}  // namespace shardpack
