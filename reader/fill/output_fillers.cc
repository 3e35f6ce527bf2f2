#include "reader/fill/output_fillers.h"

#include <algorithm>
#include <cstring>

#include "common/base/text.h"
#include "common/format/npy.h"
#include "reader/fill/output_lists.h"

namespace shardpack {
namespace {

class ListFiller final : public OutputFiller {
 public:
  using OutputFiller::OutputFiller;

  void Start(const StepPlan& plan, BatchData& batch) const override {
    batch.outputs[output_.number].list.resize(plan.rows.size());
  }

 private:
  absl::StatusOr<bool> FillRow(const Row& row, BatchData& batch) const override {
    ASSIGN_OR_RETURN(std::optional<std::string> item,
                     ListItemOf(output_, *row.sample, batch.seeds[row.number]));
    const bool found = item.has_value();
    batch.outputs[output_.number].list[row.number] = std::move(item).value_or("");
    return found;
  }
};

class TensorFiller final : public OutputFiller {
 public:
  explicit TensorFiller(const CheckedOutput& output)
      : OutputFiller(output),
        type_(*output.type),
        element_bytes_(FactsOf(type_).bytes),
        elements_(output.row_elements()) {}

  std::vector<TensorSpec> Tensors(int rows) const override {
    TensorSpec tensor{output_.name, kOutputView, output_.shape, type_};
    tensor.shape.insert(tensor.shape.begin(), rows);
    return {tensor};
  }

 private:
  using Kind = CheckedOutput::Kind;

  absl::StatusOr<bool> FillRow(const Row& row, BatchData& batch) const override {
    char* const out = Values<char>(batch) + row.number * elements_ * element_bytes_;
    if (output_.kind == Kind::kLabel) return StoreNumber(batch.labels[row.number], type_, out);
    if (output_.kind == Kind::kId) return StoreNumber(batch.ids[row.number], type_, out);
    if (output_.kind == Kind::kColumn) return WriteNumbers(*row.sample, out);
    if (const LoadedSample::Field* field = output_.sources[0].FieldIn(*row.sample))
      return WriteArray(*field, out);
    if (const Cell* cell = output_.sources[0].CellIn(*row.sample)) return WriteMultiHot(*cell, out);
    FillWithNumbers(output_.default_value, type_, elements_, out);
    return false;
  }

  absl::StatusOr<bool> WriteArray(const LoadedSample::Field& field, char* out) const {
    ASSIGN_OR_RETURN(const NpyArray array, NpyArray::Parse(field.data));
    const ElementType type = *ElementTypeOf(array.kind, array.element_bytes);
    if (type != type_ || array.shape != output_.shape) {
      return Unsupported("it is %s, where other samples have %s", DescribeArray(type, array.shape),
                         DescribeArray(type_, output_.shape));
    }
    array.CopyTo(out);
    return true;
  }

  // Several columns give one number each, and one column gives all of a row's.
  absl::StatusOr<bool> WriteNumbers(const LoadedSample& sample, char* out) const {
    const size_t count = elements_ / output_.sources.size();
    bool found = true;
    for (const OutputSource& source : output_.sources) {
      char* next = std::exchange(out, out + count * element_bytes_);
      const Cell* cell = source.CellIn(sample);
      if (cell == nullptr) {
        const std::span<const double> all = output_.default_value;
        const size_t position = &source - output_.sources.data();
        FillWithNumbers(all.size() > 1 ? all.subspan(position * count, count) : all, type_, count, next);
        found = false;
        continue;
      }
      if (cell->values.size() != count)
        return Unsupported("it has %d values, where other samples have %d", cell->values.size(), count);
      for (const Scalar& value : cell->values) {
        if (!Store(value, std::exchange(next, next + element_bytes_)))
          return Unsupported("%s cannot hold %s", FactsOf(type_).name, Cell::Of(value).Text());
      }
    }
    return found;
  }

  bool Store(const Scalar& value, char* out) const {
    if (const auto* real = std::get_if<double>(&value)) return StoreNumber(*real, type_, out);
    const auto* whole = std::get_if<int64_t>(&value);
    return StoreNumber(whole != nullptr ? *whole : int64_t{std::get<bool>(value)}, type_, out);
  }

  bool WriteMultiHot(const Cell& cell, char* out) const {
    std::memset(out, 0, elements_ * element_bytes_);
    for (const Scalar& value : cell.values) {
      for (const Scalar& part : output_.PartsOf(value)) {
        const auto found = output_.positions.find(Cell::Of(part).Text());
        if (found != output_.positions.end())
          StoreNumber(int64_t{1}, type_, out + found->second * element_bytes_);
      }
    }
    return true;
  }

  const ElementType type_;
  const size_t element_bytes_, elements_;  // The second is of one row.
};

}  // namespace

void OutputFiller::Fill(FillTask& task) const {
  for (Row& row : task.rows) {
    if (!row.fault.ok()) continue;
    const absl::StatusOr<bool> found = FillRow(row, task.batch);
    if (!found.ok()) row.fault = Annotate(found.status(), output_.Describe() + " does not fit, since ");
    if (found.ok() && !*found) row.fault = output_.NoteMissing(task.batch, row.number);
    row.is_unfit = !row.fault.ok();
    // What follows an image runs after its jobs are drawn. Mixup rules that out, so there is no other row.
    if (row.is_unfit && output_.follows_image()) task.jobs.clear();
  }
}

std::unique_ptr<const Filler> NewOutputFiller(const CheckedOutput& output) {
  if (output.form == OutputData::Form::kTensor) return std::make_unique<TensorFiller>(output);
  return std::make_unique<ListFiller>(output);
}

void FillWithNumbers(std::span<const double> numbers, ElementType type, size_t count, void* out) {
  if (numbers.empty() || count == 0) return;
  const size_t each = FactsOf(type).bytes, bytes = count * each;
  for (size_t i = 0; i < numbers.size(); ++i)
    StoreNumber(numbers[i], type, static_cast<char*>(out) + i * each);
  for (size_t done = numbers.size() * each; done < bytes; done *= 2)
    std::memcpy(static_cast<char*>(out) + done, out, std::min(done, bytes - done));
}

}  // namespace shardpack
