#pragma once

#include <nanobind/nanobind.h>

#include <memory>

#include "reader/api/access.h"

namespace shardpack::python {

struct BatchHandle {
  std::shared_ptr<const shardread::Batch> batch;
};

// The fields of shardpack._load.progress.Position.
nanobind::tuple ToTuple(const Position& position);

void BindBatch(nanobind::module_& module);

}  // namespace shardpack::python
