#pragma once

#include "reader/fill/filler.h"

namespace shardpack {

// Fills one output, row by row.
class OutputFiller : public Filler {
 public:
  explicit OutputFiller(const CheckedOutput& output) : output_(output) {}

  void Fill(FillTask& task) const final;

 protected:
  // False if the sample lacks the output. The row then has the default, if there is one.
  virtual absl::StatusOr<bool> FillRow(const Row& row, BatchData& batch) const = 0;

  // Of the output's tensor.
  template <typename Element>
  Element* Values(const BatchData& batch) const {
    return static_cast<Element*>(batch.Find(output_.name, kOutputView)->memory->values());
  }

  const CheckedOutput& output_;
};

// For an output that has nothing to do with the images. `output` must outlive it.
std::unique_ptr<const Filler> NewOutputFiller(const CheckedOutput& output);

// Repeats the numbers over `count` elements.
void FillWithNumbers(std::span<const double> numbers, ElementType type, size_t count, void* out);

}  // namespace shardpack
