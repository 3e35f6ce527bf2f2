// The files of arrays.
#include "common/format/npy.h"
#include "reader/batch/element_type.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {

std::vector<std::string> Seeds() {
  const auto file = [](const std::string& header, size_t bytes) {
    return std::string("\x93NUMPY\1\0", 8) + static_cast<char>(header.size()) + '\0' + header +
           std::string(bytes, 'x');
  };
  return {file("{'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), }\n", 24),
          file("{'descr': '>i2', 'fortran_order': True, 'shape': (2, 1, 3), }\n", 12),
          file("{'descr': '|b1', 'fortran_order': False, 'shape': (), }\n", 1),
          file("{'descr': '<u8', 'fortran_order': True, 'shape': (0, 9), }\n", 0)};
}

bool Fuzz(std::string_view input) {
  const absl::StatusOr<NpyArray> array = NpyArray::Parse(input);
  if (!Accepted(array)) return false;
  FUZZ_REQUIRE(ElementTypeOf(array->kind, array->element_bytes).has_value());
  std::vector<char> out(array->data.size());
  array->CopyTo(out.data());
  FUZZ_REQUIRE(std::is_permutation(out.begin(), out.end(), array->data.begin()));
  return true;
}

}  // namespace shardpack::testing
