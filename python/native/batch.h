#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "shardread/batch.h"

namespace shardpack::python {

struct BatchHandle {
  std::shared_ptr<const shardread::Batch> batch;
};

void BindBatch(nanobind::module_& module);

}  // namespace shardpack::python
