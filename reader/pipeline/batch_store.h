#pragma once

#include <functional>
#include <memory>
#include <vector>

#include "reader/pipeline/batch_data.h"
#include "reader/setup/setup.h"

namespace shardpack {

// The memory of a recipe's batches: a pool for each view.
class BatchStore {
 public:
  using PoolMaker = std::function<absl::StatusOr<std::unique_ptr<BatchPool>>(const BatchPoolOptions&)>;

  static absl::StatusOr<BatchStore> Make(const ReaderSetup& setup, const CheckedRecipe& recipe,
                                         const PoolMaker& make_pool);

  // How many batches to prepare ahead.
  int depth() const { return depth_; }

  // Gives the batch, whose rows are set, its views.
  absl::Status Furnish(BatchData& batch) const;

 private:
  int depth_ = 0;
  std::vector<TensorFormat> formats_;
  std::vector<std::unique_ptr<BatchPool>> pools_;
};

}  // namespace shardpack
