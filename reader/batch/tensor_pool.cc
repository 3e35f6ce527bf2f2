#include "reader/batch/tensor_pool.h"

#include <numeric>

namespace shardpack {

TensorSpec TensorSpec::Images(std::string name, int view, std::vector<int64_t> counts,
                              const TensorFormat& format, int max_erasures) {
  counts.insert(counts.end(), {format.height, format.width});
  counts.insert(format.layout == shardread::Layout::kNCHW ? counts.end() - 2 : counts.end(), 3);
  return {std::move(name), view,        std::move(counts), static_cast<ElementType>(format.dtype),
          format,          max_erasures};
}

size_t TensorSpec::bytes() const {
  return std::accumulate(shape.begin(), shape.end(), FactsOf(type).bytes, std::multiplies());
}

absl::Status CheckFits(const TensorSpec& spec, size_t bytes, size_t buffer_bytes) {
  if (bytes <= buffer_bytes) return absl::OkStatus();
  return absl::InternalError("the tensor '" + spec.name + "' is larger than its pool was made for");
}

}  // namespace shardpack
