#include "python/native/images.h"

#include "common/codec/mask.h"
#include "common/codec/seek_points/seek_point_decoder.h"
#include "python/native/gil.h"
#include "python/native/text.h"

namespace shardpack::python {
namespace {

namespace nb = nanobind;

std::string_view EncodedIn(const nb::bytes& bytes) { return {bytes.c_str(), bytes.size()}; }

nb::object DecodeRgb(const nb::bytes& file) {
  ImageInfo info;
  std::string pixels;
  const absl::Status status = WithoutGil([&, encoded = EncodedIn(file)]() -> absl::Status {
    ImageDecoder decoder;
    ASSIGN_OR_RETURN(info, decoder.Open(encoded));
    RETURN_IF_ERROR(decoder.Check());
    ASSIGN_OR_RETURN(const RgbView view, decoder.Decode({0, 0, info.width, info.height}));
    for (int y = 0; y < view.height; ++y)
      pixels.append(reinterpret_cast<const char*>(view.row(y)), size_t{3} * view.width);
    return absl::OkStatus();
  });
  if (!status.ok()) return nb::none();
  return nb::make_tuple(nb::make_tuple(info.width, info.height), nb::bytes(pixels.data(), pixels.size()));
}

// The box must lie in the image. None if the seek points do not fit the file.
nb::object DecodeBox(const nb::bytes& file, const nb::bytes& seek_points, int x, int y, int width,
                     int height) {
  thread_local SeekPointDecoder decoder;
  const size_t row_bytes = size_t{3} * width;
  const nb::object pixels = nb::steal(PyBytes_FromStringAndSize(nullptr, row_bytes * height));
  if (!pixels) throw nb::python_error();
  char* next = PyBytes_AsString(pixels.ptr());
  const bool fits = WithoutGil([&, encoded = EncodedIn(file), record = EncodedIn(seek_points)] {
    return decoder.Decode(encoded, record, {x, y, width, height}, [&](const RgbView& strip) {
      for (int row = 0; row < strip.height; ++row)
        next = std::copy_n(reinterpret_cast<const char*>(strip.row(row)), row_bytes, next);
    });
  });
  return fits ? pixels : nb::none();
}

nb::object MaskFault(const nb::bytes& image_file, const nb::bytes& mask_file) {
  return ToText(Message(WithoutGil([image = EncodedIn(image_file), mask = EncodedIn(mask_file)] {
    ImageDecoder decoder;
    decoder.set_lenient(true);
    ASSIGN_OR_RETURN(const ImageInfo owner, decoder.Open(image));
    ASSIGN_OR_RETURN(const Mask values, DecodeMask(mask, decoder));
    return CheckMaskSize({values.width, values.height}, owner.size(), owner.orientation);
  })));
}

}  // namespace

void BindImages(nb::module_& module) {
  module.def("decode_box", DecodeBox);
  module.def("decode_rgb", DecodeRgb);
  module.def("mask_fault", MaskFault);
}

}  // namespace shardpack::python
