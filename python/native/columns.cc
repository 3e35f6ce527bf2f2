#include "python/native/columns.h"

#include <nanobind/ndarray.h>

#include "common/base/text.h"
#include "packer/job/edit/edit.h"
#include "python/native/arrays.h"
#include "python/native/dataset.h"
#include "python/native/errors.h"
#include "python/native/gil.h"
#include "python/native/options.h"
#include "python/native/text.h"
#include "reader/api/access.h"

namespace shardpack::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

template <typename T>
using FlatArray = nb::ndarray<const T, nb::ndim<1>, nb::c_contig, nb::device::cpu>;

nb::tuple ReadColumnOf(const DatasetHandle& self, nb::handle name) {
  using Kind = shardread::ColumnValues::Kind;
  shardread::ColumnValues column =
      Interruptibly([dataset = self.dataset, name = FromText(name)] { return dataset.ReadColumn(name); },
                    [&] { FlushLog(self); });
  FlushLog(self);
  const nb::object values = column.kind == Kind::kText    ? ToTexts(column.texts)
                            : column.kind == Kind::kFloat ? ToArray(std::move(column.floats))
                                                          : ToArray(std::move(column.integers));
  return nb::make_tuple(values, column.kind == Kind::kBool, ToArray(std::move(column.present)),
                        ToArray(std::move(column.list_starts)));
}

Scalar ToScalar(nb::handle value) {
  if (nb::isinstance<nb::bool_>(value)) return nb::cast<bool>(value);
  if (nb::isinstance<nb::float_>(value)) return nb::cast<double>(value);
  if (nb::isinstance<nb::str>(value)) return ToUtf8(FromText(value));
  int64_t whole = 0;
  if (nb::isinstance<nb::int_>(value) && nb::try_cast(value, whole)) return whole;
  ThrowIfError(InvalidArgument(
      "a column cannot hold %s; give bools, integers of 64 bits, floats, strings, lists of those, or None",
      Printable(FromText(nb::repr(value)).substr(0, 100))));
  return {};
}

Cell ToCell(nb::handle value) {
  if (value.is_none()) return {};
  if (!nb::isinstance<nb::list>(value)) return Cell::Of(ToScalar(value));
  Cell list{.is_list = true};
  for (const nb::handle item : value) {
    if (Cell::Of(list.values.emplace_back(ToScalar(item))).is_null())
      ThrowIfError(InvalidArgument("a list in a column cannot hold NaN; leave it out"));
  }
  return list;
}

// `values` is an array of float64 or int64, or else a list of plain Python values.
Column ToColumn(nb::handle values) {
  Column column;
  const auto add_all = [&](const auto& array) {
    for (const auto value : std::span(array.data(), array.size())) column.Add(Cell::Of(value));
  };
  if (nb::isinstance<nb::list>(values)) {
    for (const nb::handle value : values) column.Add(ToCell(value));
  } else if (FlatArray<int64_t> integers; nb::try_cast(values, integers, /*convert=*/false)) {
    add_all(integers);
  } else {
    add_all(nb::cast<FlatArray<double>>(values));
  }
  return column;
}

void WriteColumnOf(const DatasetHandle& self, nb::handle location, nb::handle name, nb::handle values) {
  EditOptions edit{FromText(location)};
  if (!self.log.is_none()) edit.log = [lines = self.lines](const std::string& line) { lines->Add(line); };
  const Column column = ToColumn(values);
  const std::string text = FromText(name);
  const absl::Status status = WithoutGil([&] {
    return SetColumn(edit, shardread::Access::Stored(self.dataset)->manifest(), text, column).status();
  });
  FlushLog(self);
  ThrowIfError(status);
}

nb::object SelectedIdsOf(nb::handle source) {
  std::vector<int64_t> ids = Interruptibly(
      [sources = ToSources(nb::make_tuple(source))] { return shardread::SelectedIds(sources[0]); });
  return ToArray(std::move(ids));
}

}  // namespace

void BindColumns(nb::module_& module) {
  module.def("read_column", ReadColumnOf, "dataset"_a, "name"_a);
  module.def("write_column", WriteColumnOf, "dataset"_a, "location"_a, "name"_a, "values"_a);
  module.def("selected_ids", SelectedIdsOf, "source"_a);
}

}  // namespace shardpack::python
