#pragma once

#include <functional>
#include <map>
#include <numeric>
#include <string>
#include <vector>

#include "common/dataset/sample_reads.h"
#include "reader/fill/batch_data.h"
#include "shardread/output.h"

namespace shardpack {

// Where the samples keep one of the names in Output::from.
struct OutputSource {
  // Null if the sample has none.
  const LoadedSample::Field* FieldIn(const LoadedSample& sample) const;
  const Cell* CellIn(const LoadedSample& sample) const {
    return cell < 0 || sample.cells[cell].is_null() ? nullptr : &sample.cells[cell];
  }

  std::string name;
  std::vector<std::string> fields;  // The first of these that a sample has.
  int cell = -1;                    // Or else this one of its cells.
};

// An output that fits the datasets, with what they decide filled in.
struct CheckedOutput : shardread::Output {
  bool is_picture() const { return kind == Kind::kImage || kind == Kind::kMask; }
  bool follows_image() const {
    return kind == Kind::kOriginalSize || kind == Kind::kCropOffset || kind == Kind::kPixelMask ||
           kind == Kind::kObjects;
  }
  bool may_be_missing() const { return !default_value.empty(); }
  size_t row_elements() const {
    return std::accumulate(shape.begin(), shape.end(), size_t{1}, std::multiplies());
  }
  // What a cell's value stands for in a multi-hot tensor.
  std::vector<Scalar> PartsOf(const Scalar& value) const;

  // For a sample that lacks it: an error, unless the output has a default.
  absl::Status NoteMissing(BatchData& batch, int row) const;
  // "the field 'txt' for the output 'text'"
  std::string Describe() const;

  int number = -1;  // In BatchData::outputs. The recipe's own images and masks have none.
  std::vector<OutputSource> sources;
  OutputData::Form form = OutputData::Form::kTensor;
  std::vector<int64_t> shape;  // Of one row of a tensor that is no picture. `type` is set for those too.
  std::map<std::string, int, std::less<>> positions;  // Of `values`.
};

// "float32 (4, 64, 64)"
std::string DescribeArray(ElementType type, std::span<const int64_t> shape);

}  // namespace shardpack
