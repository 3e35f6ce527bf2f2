#include "common/codec/jpeg_rewrite.h"

#include <algorithm>
#include <new>

#include "absl/cleanup/cleanup.h"
#include "common/codec/codec.h"
#include "common/codec/jpeg_markers.h"
#include "common/codec/jpeg_writer.h"
#include "common/codec/seek_points/baseline_jpeg.h"

// This one must follow jpeglib.h.
#include <jerror.h>

namespace shardpack {
namespace {

// Decoders estimate what a progressive file leaves unfinished, but take a sequential one as it is.
bool IsFinished(const jpeg_decompress_struct& in) {
  for (int i = 0; in.progressive_mode && i < in.num_components; ++i) {
    if (std::count(in.coef_bits[i], in.coef_bits[i] + DCTSIZE2, 0) != DCTSIZE2) return false;
  }
  return true;
}

bool CopyCoefficients(std::string_view bytes, jpeg_decompress_struct& in, jpeg_compress_struct& out) {
  jpeg_create_decompress(&in);
  jpeg_mem_src(&in, reinterpret_cast<const unsigned char*>(bytes.data()), bytes.size());
  jpeg_save_markers(&in, JPEG_COM, 0xFFFF);
  for (int number = 0; number < 16; ++number) jpeg_save_markers(&in, JPEG_APP0 + number, 0xFFFF);
  jpeg_read_header(&in, TRUE);
  jvirt_barray_ptr* coefficients = jpeg_read_coefficients(&in);
  if (!IsFinished(in)) return false;
  jpeg_copy_critical_parameters(&in, &out);
  out.optimize_coding = TRUE;
  out.write_JFIF_header = out.write_Adobe_marker = FALSE;  // The file's own are copied.
  jpeg_write_coefficients(&out, coefficients);
  for (jpeg_saved_marker_ptr saved = in.marker_list; saved != nullptr; saved = saved->next) {
    // This one gives the offsets of further images, which would move.
    if (std::string_view(reinterpret_cast<const char*>(saved->data), saved->data_length).starts_with("MPF"))
      return false;
    jpeg_write_marker(&out, saved->marker, saved->data, saved->data_length);
  }
  jpeg_finish_compress(&out);
  return true;
}

}  // namespace

bool NeedsRewriting(std::string_view jpeg) {
  Obstacle obstacle{};
  return !BaselineJpeg::Parse(jpeg, &obstacle) && obstacle == Obstacle::kCoding;
}

std::optional<std::string> RewriteAsSequential(std::string_view jpeg) {
  if (!NeedsRewriting(jpeg) || CountJpegScans(jpeg) > kMaxJpegScans) return std::nullopt;
  JpegErrors errors;
  jpeg_decompress_struct in = {};
  in.err = errors.manager();
  const absl::Cleanup destroy = [&] { jpeg_destroy_decompress(&in); };
  JpegWriter writer(errors);
  bool is_copied = false;
  if (!errors.Try([&] { is_copied = CopyCoefficients(jpeg, in, writer.Create()); }) &&
      errors.code() == JERR_OUT_OF_MEMORY)
    throw std::bad_alloc();
  if (!is_copied) return std::nullopt;
  // Some cameras put a video after the image's end.
  return std::move(writer).bytes().append(jpeg.substr(jpeg.size() - in.src->bytes_in_buffer));
}

}  // namespace shardpack
