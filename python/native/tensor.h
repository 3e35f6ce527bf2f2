#pragma once

#include <nanobind/ndarray.h>

#include <memory>
#include <vector>

#include "reader/api/access.h"

namespace shardpack::python {

// A contiguous part of a batch's memory, which it keeps valid.
struct Tensor {
  std::shared_ptr<const shardread::Batch> batch;
  void* data;
  std::vector<int64_t> shape;
  ElementType type;
};

nanobind::dlpack::dtype ToDlpack(ElementType type);

void BindTensor(nanobind::module_& module);

}  // namespace shardpack::python
