#include "reader/pipeline/batch_store.h"

#include <algorithm>

#include "common/base/units.h"
#include "reader/plan/epoch_order.h"

namespace shardpack {
namespace {

constexpr uint64_t kQueuedBatchBytes = 160 * kMiB;
constexpr double kMaxBatchBytes = 1e12;

}  // namespace

absl::StatusOr<BatchStore> BatchStore::Make(const ReaderSetup& setup, const CheckedRecipe& recipe,
                                            const PoolMaker& make_pool) {
  const shardread::Options& options = setup.options;
  std::vector<BatchPoolOptions> pools;
  double row_bytes = recipe.decodes() ? 0 : MeanSampleBytes(*setup.population);
  for (const Sequence& sequence : recipe.sequences) {
    const ImageSize size = sequence.size();
    BatchPoolOptions pool{
        .format = {size.width, size.height, options.dtype, options.layout, recipe.mean, recipe.std},
        .batch_size = options.batch_size,
        .frames = recipe.frames(),
        .erasures = recipe.erasing ? recipe.erasing->max_count : 0};
    if (recipe.masks) pool.extra_row_bytes = pool.format.pixels() * pool.frames;
    if (recipe.mixup) pool.extra_row_bytes = sizeof(float) * recipe.mixup->num_classes;
    row_bytes += pool.format.image_bytes() * pool.frames + pool.extra_row_bytes;
    pools.push_back(pool);
  }
  const double batch_bytes = row_bytes * options.batch_size;
  if (recipe.decodes() &&
      (batch_bytes > kMaxBatchBytes || options.batch_size > INT32_MAX / recipe.frames())) {
    return InvalidArgument("a batch of %d would take %s; use a smaller batch or recipe", options.batch_size,
                           FormatSize(batch_bytes));
  }

  BatchStore store;
  store.depth_ = static_cast<int>(std::clamp(kQueuedBatchBytes / batch_bytes, 2.0, 8.0));
  for (BatchPoolOptions& pool : pools) {
    pool.depth = store.depth_;
    store.formats_.push_back(pool.format);
    ASSIGN_OR_RETURN(store.pools_.emplace_back(), make_pool(pool));
  }
  return store;
}

absl::Status BatchStore::Furnish(BatchData& batch) const {
  batch.views.resize(pools_.size());
  for (size_t view = 0; view < pools_.size(); ++view) {
    ASSIGN_OR_RETURN(batch.views[view].memory, pools_[view]->Acquire());
    batch.views[view].format = formats_[view];
    batch.views[view].crops.resize(batch.ids.size());
  }
  return absl::OkStatus();
}

}  // namespace shardpack
