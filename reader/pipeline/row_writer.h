#pragma once

#include <array>
#include <vector>

#include "reader/cpu/transformer.h"
#include "reader/pipeline/batch_data.h"

namespace shardpack {

// Decodes samples into the tensors of a batch. Use one per thread.
class RowWriter {
 public:
  explicit RowWriter(const CheckedRecipe& recipe) : recipe_(recipe), transformer_(recipe) {}

  // The row's seed must be set. With Mixup, the image is only kept for MixPair. Failures hold the cause
  // alone.
  absl::Status Write(const LoadedSample& sample, int row, BatchData& batch);

  // After Write for `row` and for its partner, which may be the same row. Their labels must be set.
  void MixPair(int row, uint64_t batch_seed, BatchData& batch);

  int TakeSeekCount() { return transformer_.TakeSeekCount(); }

 private:
  absl::Status WritePicture(const LoadedSample& sample, const Picture& picture, int row, int frame,
                            BatchData& batch);
  void Commit(int view, int row, int frame, uint8_t* pixels, BatchData& batch);

  const CheckedRecipe& recipe_;
  Transformer transformer_;
  std::vector<uint8_t*> targets_;
  std::vector<Erasure> erasures_;
  std::array<Scratch<uint8_t>, 2> unmixed_;  // Of the pair's earlier row, and of its later one.
  Scratch<uint8_t> mixed_;
};

// The row that Mixup mixes this one with.
inline int PartnerOf(int row, int rows) { return rows - 1 - row; }

}  // namespace shardpack
