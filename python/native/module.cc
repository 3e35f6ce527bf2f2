#include <nanobind/nanobind.h>

#include "python/native/batch.h"
#include "python/native/columns.h"
#include "python/native/dataset.h"
#include "python/native/errors.h"
#include "python/native/images.h"
#include "python/native/lists.h"
#include "python/native/memory.h"
#include "python/native/packing.h"
#include "python/native/reader.h"
#include "python/native/recipe.h"
#include "python/native/row_spill.h"
#include "python/native/stats.h"
#include "python/native/tensor.h"

NB_MODULE(_native, module) {
  using namespace shardpack::python;
  // Objects that a daemon thread holds are never freed. Users can do nothing about that, so do not warn.
  nanobind::set_leak_warnings(false);
  RegisterErrors();
  BindDataset(module);
  BindColumns(module);
  BindRecipes(module);
  BindTensor(module);
  BindBatch(module);
  BindLists(module);
  BindStats(module);
  BindReader(module);
  BindMemory(module);
  BindImages(module);
  BindPacking(module);
  BindRowSpill(module);
}
