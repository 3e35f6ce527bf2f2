#include "python/native/images.h"

#include "common/image/codec.h"
#include "common/image/mask.h"
#include "python/native/arrays.h"
#include "python/native/errors.h"
#include "python/native/gil.h"

namespace shardpack::python {

namespace nb = nanobind;
using namespace nb::literals;

namespace {

nb::object DecodeImageBytes(const nb::bytes& data) {
  const std::string_view bytes(data.c_str(), data.size());
  std::vector<uint8_t> pixels;
  const ImageInfo info = WithoutGil([&] {
    ImageDecoder decoder;
    const ImageInfo header = ValueOrThrow(decoder.Open(bytes));
    const RgbView image = ValueOrThrow(decoder.Decode({0, 0, header.width, header.height}));
    const size_t row_bytes = size_t{3} * image.width;
    pixels.reserve(row_bytes * image.height);
    for (int y = 0; y < image.height; ++y)
      pixels.insert(pixels.end(), image.row(y), image.row(y) + row_bytes);
    return header;
  });
  return ToArray(std::move(pixels), {static_cast<size_t>(info.height), static_cast<size_t>(info.width), 3});
}

nb::object DecodeMaskBytes(const nb::bytes& data) {
  const std::string_view bytes(data.c_str(), data.size());
  Mask mask = WithoutGil([&] { return ValueOrThrow(DecodeMask(bytes)); });
  return ToArray(std::move(mask.values), {static_cast<size_t>(mask.height), static_cast<size_t>(mask.width)});
}

}  // namespace

void BindImages(nb::module_& module) {
  module.def("decode_image", DecodeImageBytes, "data"_a);
  module.def("decode_mask", DecodeMaskBytes, "data"_a);
}

}  // namespace shardpack::python
