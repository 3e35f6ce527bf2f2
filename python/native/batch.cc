#include "python/native/batch.h"

#include "python/native/arrays.h"
#include "python/native/dataset.h"
#include "python/native/tensor.h"
#include "python/native/text.h"

namespace shardpack::python {

namespace nb = nanobind;
using namespace nb::literals;
using Self = const BatchHandle&;

namespace {

Tensor TensorOf(Self self, const char* name, int view) {
  const NamedTensor* tensor = shardread::Access::DataOf(*self.batch).Find(name, view);
  if (tensor == nullptr) ThrowIfError(InvalidArgument("this batch has no view %d of %s", view, name));
  return {self.batch, tensor->memory->data(), tensor->shape, tensor->type};
}

nb::object Crops(Self self, int view) {
  const std::vector<shardread::Crop>& crops = self.batch->crops(view);
  constexpr size_t kColumns = 5;
  std::vector<int> table;
  table.reserve(crops.size() * kColumns);
  for (const shardread::Crop& crop : crops) {
    table.insert(table.end(), {crop.x, crop.y, crop.width, crop.height, crop.flipped ? 1 : 0});
  }
  return ToArray(std::move(table), {crops.size(), kColumns});
}

// The number of boxes in each row, and the rows' arrays laid end to end.
nb::tuple ObjectsOf(Self self, nb::handle name) {
  std::vector<float> boxes;
  std::vector<int64_t> labels, iscrowd, image_ids;
  nb::list counts;
  for (const shardread::Objects& row : self.batch->objects(FromText(name))) {
    for (const std::array<float, 4>& box : row.boxes) boxes.insert(boxes.end(), box.begin(), box.end());
    labels.insert(labels.end(), row.labels.begin(), row.labels.end());
    iscrowd.insert(iscrowd.end(), row.iscrowd.begin(), row.iscrowd.end());
    image_ids.push_back(row.image_id);
    counts.append(row.labels.size());
  }
  return nb::make_tuple(counts, nb::make_tuple(ToArray(std::move(boxes), {labels.size(), 4}), ToArray(labels),
                                               ToArray(iscrowd), ToArray(image_ids)));
}

nb::dict SeekPointsOf(Self self, int row) {
  nb::dict records;
  for (const auto& [name, data, record] : shardread::Access::DataOf(*self.batch).samples.at(row)->fields) {
    if (!record.empty()) records[ToText(name)] = nb::bytes(record.data(), record.size());
  }
  return records;
}

nb::list BadSamples(Self self) {
  nb::list list;
  for (const shardread::BadSample& bad : self.batch->bad_samples()) {
    list.append(nb::make_tuple(bad.row, bad.source_index, bad.id, ToMessage(bad.reason)));
  }
  return list;
}

}  // namespace

nb::tuple ToTuple(const Position& position) {
  return nb::make_tuple(ToMessage(position.Save()), position.epoch(), position.step(), position.end_step());
}

void BindBatch(nb::module_& module) {
  nb::class_<BatchHandle>(module, "Batch")
      .def_prop_ro("epoch", [](Self self) { return self.batch->epoch(); })
      .def_prop_ro("step", [](Self self) { return self.batch->step(); })
      .def_prop_ro("size", [](Self self) { return self.batch->size(); })
      .def_prop_ro("valid", [](Self self) { return self.batch->valid(); })
      .def("position", [](Self self) { return ToTuple(shardread::Access::DataOf(*self.batch).after); })
      .def("ids", [](Self self) { return ToArray(self.batch->ids()); })
      .def("labels", [](Self self) { return ToArray(self.batch->labels()); })
      .def("source_indices", [](Self self) { return ToArray(self.batch->source_indices()); })
      .def("seeds", [](Self self) { return ToArray(self.batch->seeds()); })
      .def("frames", [](Self self) { return ToArray(self.batch->frames()); })
      .def("crops", Crops, "view"_a)
      .def("bad_samples", BadSamples)
      .def(
          "fields", [](Self self, int row) { return ToFields(self.batch->sample(row)); }, "row"_a)
      .def("seek_points", SeekPointsOf, "row"_a)
      .def(
          "missing",
          [](Self self, size_t output) {
            return ToArray(shardread::Access::DataOf(*self.batch).outputs.at(output).missing);
          },
          "output"_a)
      .def("objects", ObjectsOf, "name"_a)
      .def("tensor", TensorOf, "name"_a, "view"_a);
  module.attr("OUTPUT_VIEW") = kOutputView;
}

}  // namespace shardpack::python
