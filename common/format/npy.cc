#include "common/format/npy.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/str_split.h"
#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

constexpr size_t kMaxNpyAxes = 32;

// What follows a key in the header, which is a Python dict. Empty if it has no such key.
std::string_view AfterNpyKey(std::string_view header, std::string_view key) {
  const size_t colon = header.find(':', header.find(key));
  return colon == header.npos ? "" : Trim(header.substr(colon + 1));
}

absl::Status ParseNpyType(std::string_view text, NpyArray& array) {
  const std::string_view type = text.substr(0, text.find_first_of(",}"));  // Such as '<f4', with its quotes.
  const bool is_plain = type.size() == 5 && IsOneOf(type.substr(2, 2), {"b1", "i1", "i2", "i4", "i8", "u1",
                                                                        "u2", "u4", "u8", "f2", "f4", "f8"});
  if (!is_plain) {
    return Unsupported(
        "its elements have the type %s, and must be bools, integers or floats of up to 64 bits",
        Printable(type.substr(0, 40)));
  }
  array.is_big_endian = type[1] == '>';
  array.kind = type[2];
  array.element_bytes = type[3] - '0';
  return absl::OkStatus();
}

absl::Status ParseNpyShape(std::string_view text, NpyArray& array) {
  const size_t end = text.find(')');
  if (!text.starts_with('(') || end == text.npos) return Damaged("its header gives no shape");
  const absl::string_view sides(text.data() + 1, end - 1);
  for (const absl::string_view side : absl::StrSplit(sides, ',', absl::SkipWhitespace())) {
    const std::optional<int64_t> size = ParseInteger<int64_t>(Trim({side.data(), side.size()}));
    if (!size || *size < 0 || array.shape.size() == kMaxNpyAxes)
      return Damaged("its header gives no valid shape");
    array.shape.push_back(*size);
  }
  return absl::OkStatus();
}

}  // namespace

absl::StatusOr<NpyArray> NpyArray::Parse(std::string_view file) {
  constexpr size_t kLengthAt = 8;
  if (!file.starts_with("\x93NUMPY") || file.size() < kLengthAt + 4)
    return Unsupported("it is no file of numpy.save");
  const size_t length_bytes = file[6] == 1 ? 2 : 4;
  uint32_t length = 0;
  std::memcpy(&length, file.data() + kLengthAt, length_bytes);
  file.remove_prefix(kLengthAt + length_bytes);
  if (length > file.size()) return Damaged("its header is cut short");
  const std::string_view header = file.substr(0, length);

  NpyArray array{.is_column_major = AfterNpyKey(header, "fortran_order").starts_with("True")};
  RETURN_IF_ERROR(ParseNpyType(AfterNpyKey(header, "descr"), array));
  RETURN_IF_ERROR(ParseNpyShape(AfterNpyKey(header, "shape"), array));
  size_t bytes = array.element_bytes;
  for (const int64_t side : array.shape) {
    if (__builtin_mul_overflow(bytes, side, &bytes)) return Damaged("its header gives no valid shape");
  }
  array.data = file.substr(length);
  if (array.data.size() != bytes)
    return Damaged("it holds %d bytes of elements, where its shape needs %d", array.data.size(), bytes);
  return array;
}

void NpyArray::CopyTo(char* out) const {
  if (!is_column_major) std::ranges::copy(data, out);
  for (size_t stored = 0; is_column_major && stored < data.size() / element_bytes; ++stored) {
    size_t rest = stored, wanted = 0;
    for (const int64_t side : shape) {
      wanted = wanted * side + rest % side;
      rest /= side;
    }
    std::memcpy(out + wanted * element_bytes, data.data() + stored * element_bytes, element_bytes);
  }
  for (size_t at = 0; is_big_endian && at < data.size(); at += element_bytes)
    std::reverse(out + at, out + at + element_bytes);
}

}  // namespace shardpack
