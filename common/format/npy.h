// NumPy's file of one array.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

struct NpyArray {
  // Takes bools, integers and floats. Errors do not name the file; the caller adds that.
  static absl::StatusOr<NpyArray> Parse(std::string_view file);

  // Writes the elements in C's order, and little-endian.
  void CopyTo(char* out) const;

  char kind = 'u';  // 'b', 'i', 'u' or 'f'.
  size_t element_bytes = 1;
  std::vector<int64_t> shape;
  bool is_column_major = false, is_big_endian = false;
  std::string_view data;  // In the file.
};

}  // namespace shardpack
