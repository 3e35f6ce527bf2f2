#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "shardread/dataset.h"
#include "shardread/output.h"
#include "shardread/tensor.h"

namespace shardread {

// The box that a view's first recipe steps cut from the stored image, or the whole image if they cut none.
// `flipped` says whether the view's recipe steps, taken together, mirrored it horizontally.
struct Crop {
  int x = 0, y = 0, width = 0, height = 0;
  bool flipped = false;
};

// A damaged sample that was left out of a batch. Another sample fills its row.
struct BadSample {
  int row = 0, source_index = 0;
  int64_t id = 0;
  std::string reason;
};

// One step's samples. Copies share the memory, which stays valid while any is held, even after the
// reader is gone. Holding batches never stalls the reader.
class SHARDREAD_API Batch {
 public:
  int64_t epoch() const;
  int64_t step() const;  // Within the epoch, from 0.

  int size() const;   // Rows. It can be 0 when ranks outnumber the samples that are left.
  int valid() const;  // How many leading rows are not padding: size(), except with Last::kPad.

  // Each of these has one entry for each row, in host memory.
  const std::vector<int64_t>& ids() const;
  const std::vector<int64_t>& labels() const;      // -1 for a sample that has none.
  const std::vector<int>& source_indices() const;  // Positions in the reader's list of sources.
  // Seeds for your own augmentation. Each depends only on the reader's seed, the epoch, the source, the id,
  // and which of the sample's repeats in the epoch this is.
  const std::vector<uint64_t>& seeds() const;

  // Each of Options::outputs gives one of these three. Asking for another, or for another name, throws
  // kInvalidArgument. A batch with outputs has no views and no samples.
  OutputTensor tensor(const std::string& name) const;
  const std::vector<std::string>& list(const std::string& name) const;
  const std::vector<Objects>& objects(const std::string& name) const;
  // For each row, in host memory: 1 if it holds the output's default_value.
  const std::vector<uint8_t>& missing(const std::string& name) const;

  // The undecoded sample in a row. Throws kInvalidArgument unless the recipe is Recipe::None.
  Sample sample(int row) const;

  // With a recipe that decodes, the batch has a contiguous tensor for each view. You may write to it. Asking
  // for a view that the batch lacks throws kInvalidArgument.
  int views() const;
  void* images(int view = 0) const;
  // Rows, then frames if the recipe has a clip, then an RGB image in the order of layout().
  std::vector<int64_t> shape(int view = 0) const;
  DType dtype() const;
  Layout layout() const;

  // Null unless Recipe::masks is set. The shape is that of the images without the channels.
  uint8_t* masks(int view = 0) const;
  std::vector<int64_t> mask_shape(int view = 0) const;
  // With Recipe::mixup, a probability for each row and class. Otherwise null and 0.
  float* soft_labels() const;
  int soft_label_classes() const;

  // In host memory: a crop for each row and, with Recipe::clip, each row's frame numbers in turn.
  const std::vector<Crop>& crops(int view = 0) const;
  const std::vector<int>& frames() const;

  // With Device::kCuda, images, masks, soft labels and device_labels() are on this GPU, and ready for work
  // that is queued on Options::stream. Otherwise these two are -1 and null.
  int cuda_device() const;
  const int64_t* device_labels() const;
  // Makes the batch safe to use on another cudaStream_t too. Never blocks; does nothing on the host.
  void UseOn(void* stream) const;

  // Empty unless Options::max_bad_samples allows some.
  const std::vector<BadSample>& bad_samples() const;

 private:
  friend Access;
  explicit Batch(std::shared_ptr<const void> state) : state_(std::move(state)) {}
  std::shared_ptr<const void> state_;
};

}  // namespace shardread
