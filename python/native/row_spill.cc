#include "python/native/row_spill.h"

#include <sys/prctl.h>

#include <csignal>

#include "absl/cleanup/cleanup.h"
#include "common/base/file_names.h"
#include "common/base/hash.h"
#include "packer/input/local/files/spill.h"
#include "python/native/errors.h"
#include "python/native/gil.h"
#include "python/native/text.h"

namespace shardpack::python {
namespace {

namespace nb = nanobind;

struct RowSpill {
  RowSpill(nb::handle folder, uint64_t first_order, uint64_t last_order, uint64_t seed, uint64_t all_bytes)
      : seed(seed), spill(Spill::PlanFor(FromText(folder), first_order, last_order, all_bytes)) {
    // If the packer is killed, this process must not write into the spill of the next one.
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    ThrowIfError(spill.Prepare(spill.plan().expected_bytes));
  }

  nb::object Put(nb::handle split, nb::handle source_path, nb::handle blob) {
    const uint64_t order = Hash(FromText(source_path), seed);
    if (!spill.Covers(order)) return nb::int_(-1);
    const int group = SplitOrder(FromText(split));
    Py_buffer view;
    if (PyObject_GetBuffer(blob.ptr(), &view, PyBUF_SIMPLE) != 0) throw nb::python_error();
    const absl::Cleanup release = [&] { PyBuffer_Release(&view); };
    const std::string_view bytes(static_cast<const char*>(view.buf), view.len);
    return nb::int_(ValueOrThrow(WithoutGil([&] { return spill.Put(group, order, bytes); })));
  }

  const uint64_t seed;
  Spill spill;
};

}  // namespace

void BindRowSpill(nb::module_& module) {
  nb::class_<RowSpill>(module, "RowSpill")
      .def(nb::init<nb::handle, uint64_t, uint64_t, uint64_t, uint64_t>())
      .def("put", &RowSpill::Put)
      .def("flush", [](RowSpill& self) { ThrowIfError(self.spill.Flush()); });
}

}  // namespace shardpack::python
