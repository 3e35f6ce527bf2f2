#include "python/native/lists.h"

#include <nanobind/stl/shared_ptr.h>

#include "python/native/batch.h"
#include "python/native/gil.h"
#include "python/native/text.h"

namespace shardpack::python {

namespace nb = nanobind;
using namespace nb::literals;

namespace {

bool IsTextual(const OutputData& output) {
  return output.form == OutputData::Form::kText || output.form == OutputData::Form::kJson;
}

// By name: whether the items are JSON, and the items, with None for one that is missing.
nb::dict ToLists(const std::vector<OutputData>& outputs, bool textual) {
  nb::dict lists;
  for (const OutputData& output : outputs) {
    if (textual ? !IsTextual(output) : output.form != OutputData::Form::kBytes) continue;
    nb::list items;
    for (size_t row = 0; row < output.list.size(); ++row) {
      const std::string& item = output.list[row];
      items.append(output.missing[row] ? nb::none()
                   : textual           ? nb::object(ToText(item))
                                       : nb::bytes(item.data(), item.size()));
    }
    lists[ToText(output.name)] = nb::make_tuple(output.form == OutputData::Form::kJson, items);
  }
  return lists;
}

}  // namespace

void UpcomingLists::Add(const BatchData& batch) {
  std::vector<OutputData> lists;
  std::ranges::copy_if(batch.outputs, std::back_inserter(lists), IsTextual);
  const std::lock_guard lock(mutex_);
  steps_[{batch.after.epoch(), batch.after.step() - 1}] = std::move(lists);
  added_.notify_all();
}

std::optional<std::vector<OutputData>> UpcomingLists::Take(Step step, double seconds) {
  std::unique_lock lock(mutex_);
  if (!added_.wait_for(lock, std::chrono::duration<double>(seconds), [&] { return steps_.contains(step); }))
    return std::nullopt;
  steps_.erase(steps_.begin(), steps_.find(step));
  return std::move(steps_.extract(step).mapped());
}

void BindLists(nb::module_& module) {
  nb::class_<UpcomingLists>(module, "UpcomingLists")
      .def(
          "add",
          [](UpcomingLists& self, const BatchHandle& handle) {
            self.Add(shardread::Access::DataOf(*handle.batch));
          },
          "batch"_a)
      .def(
          "take",
          [](UpcomingLists& self, uint64_t epoch, uint64_t step, double seconds) -> nb::object {
            const auto lists = WithoutGil([&] { return self.Take({epoch, step}, seconds); });
            return lists ? nb::object(ToLists(*lists, /*textual=*/true)) : nb::none();
          },
          "epoch"_a, "step"_a, "seconds"_a);
  module.def(
      "lists_of",
      [](const BatchHandle& handle, bool textual) {
        return ToLists(shardread::Access::DataOf(*handle.batch).outputs, textual);
      },
      "batch"_a, "textual"_a);
}

}  // namespace shardpack::python
