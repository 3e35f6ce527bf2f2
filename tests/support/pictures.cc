#include "tests/support/pictures.h"

#include <gif_lib.h>
#include <png.h>
#include <tiffio.h>
#include <webp/encode.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <cstring>

#include <jpeglib.h>

#include "common/base/bytes.h"
#include "tests/support/files.h"

#ifdef SHARDPACK_HAVE_AVIF
#include <avif/avif.h>
#endif

namespace shardpack::testing {
namespace {

// RGB with a fourth channel.
std::vector<uint8_t> RowWith(const Picture& picture, int y, uint8_t fourth) {
  std::vector<uint8_t> row(size_t{4} * picture.width, fourth);
  for (int x = 0; x < picture.width; ++x) std::memcpy(&row[4 * x], picture.view().row(y) + 3 * x, 3);
  return row;
}

// One plane of a box, or all of them interleaved. What lies outside the picture is black.
std::string TiffSamples(const Picture& picture, const TiffStyle& style, const Box& box, int plane) {
  std::string samples;
  for (int y = box.y; y < box.y + box.height; ++y) {
    for (int x = box.x; x < box.x + box.width; ++x) {
      for (int channel = 0; channel < (style.alpha ? 4 : 3); ++channel) {
        if (style.planar && channel != plane) continue;
        const bool is_colour = channel < 3 && x < picture.width && y < picture.height;
        if (style.sixteen_bits) samples += '\xFF';
        samples += static_cast<char>(is_colour ? picture.view().row(y)[3 * x + channel] : 0);
      }
    }
  }
  return samples;
}

}  // namespace

Picture::Picture(const RgbView& view) : Picture(view.width, view.height) {
  for (int y = 0; y < height; ++y) std::memcpy(at(0, y), view.row(y), size_t{3} * width);
}

Picture Noise(int width, int height, std::mt19937& random) {
  Picture picture(width, height);
  for (uint8_t& byte : picture.bytes) byte = static_cast<uint8_t>(random());
  return picture;
}

Box RandomBox(int width, int height, std::mt19937& random) {
  const int x = Between(random, 0, width - 1), y = Between(random, 0, height - 1);
  return {x, y, Between(random, 1, width - x), Between(random, 1, height - y)};
}

int Difference(const RgbView& a, const RgbView& b) {
  if (a.width != b.width || a.height != b.height) return 256;
  int largest = 0;
  for (int y = 0; y < a.height; ++y) {
    const uint8_t *row_a = a.row(y), *row_b = b.row(y);
    if (std::memcmp(row_a, row_b, size_t{3} * a.width) == 0) continue;
    for (int i = 0; i < 3 * a.width; ++i) largest = std::max(largest, std::abs(row_a[i] - row_b[i]));
  }
  return largest;
}

std::string MakeJpeg(const Picture& picture, const JpegStyle& style) {
  constexpr J_COLOR_SPACE kSpaces[] = {JCS_YCbCr, JCS_GRAYSCALE, JCS_RGB, JCS_CMYK, JCS_YCCK};
  jpeg_error_mgr errors;
  jpeg_compress_struct jpeg;
  jpeg.err = jpeg_std_error(&errors);
  jpeg_create_compress(&jpeg);
  unsigned char* bytes = nullptr;
  unsigned long size = 0;
  jpeg_mem_dest(&jpeg, &bytes, &size);
  jpeg.image_width = picture.width;
  jpeg.image_height = picture.height;
  jpeg.input_components = 4;
  jpeg.in_color_space = style.colours >= JpegStyle::Colours::kCmyk ? JCS_CMYK : JCS_EXT_RGBX;
  jpeg_set_defaults(&jpeg);
  jpeg_set_colorspace(&jpeg, kSpaces[static_cast<int>(style.colours)]);
  jpeg.err->output_message = [](j_common_ptr) {};  // Low qualities need 16-bit tables, and warn of it.
  jpeg_set_quality(&jpeg, style.quality, FALSE);
  jpeg.optimize_coding = style.fitted_codes;
  for (int i = 0; i < jpeg.num_components; ++i) {
    jpeg.comp_info[i].h_samp_factor = i == 0   ? style.luma_across
                                      : i == 1 ? style.blue_across
                                               : style.red_across;
    jpeg.comp_info[i].v_samp_factor = i == 0 ? style.luma_down : i == 1 ? style.blue_down : style.red_down;
  }
  jpeg.arith_code = style.arithmetic;
  jpeg.restart_interval = style.restart_interval;
  if (style.scans == JpegStyle::Scans::kProgressive) jpeg_simple_progression(&jpeg);
  jpeg_scan_info scans[4];
  if (style.scans == JpegStyle::Scans::kPerChannel) {
    for (int i = 0; i < jpeg.num_components; ++i) scans[i] = {1, {i}, 0, 63, 0, 0};
    jpeg.scan_info = scans;
    jpeg.num_scans = jpeg.num_components;
  }

  jpeg_start_compress(&jpeg, TRUE);
  for (int y = 0; y < picture.height; ++y) {
    std::vector<uint8_t> row = RowWith(picture, y, kJpegBlack);
    JSAMPROW start = row.data();
    jpeg_write_scanlines(&jpeg, &start, 1);
  }
  jpeg_finish_compress(&jpeg);
  jpeg_destroy_compress(&jpeg);
  std::string file(reinterpret_cast<char*>(bytes), size);
  std::free(bytes);
  return file;
}

std::string MakeTiff(const Picture& picture, const TiffStyle& style) {
  const TempDir folder;
  TIFF* tiff = TIFFOpen((folder / "image.tiff").c_str(), "w");
  const int samples = style.alpha ? 4 : 3;
  TIFFSetField(tiff, TIFFTAG_IMAGEWIDTH, picture.width);
  TIFFSetField(tiff, TIFFTAG_IMAGELENGTH, picture.height);
  TIFFSetField(tiff, TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_RGB);
  TIFFSetField(tiff, TIFFTAG_SAMPLESPERPIXEL, samples);
  TIFFSetField(tiff, TIFFTAG_BITSPERSAMPLE, style.sixteen_bits ? 16 : 8);
  TIFFSetField(tiff, TIFFTAG_PLANARCONFIG, style.planar ? PLANARCONFIG_SEPARATE : PLANARCONFIG_CONTIG);
  TIFFSetField(tiff, TIFFTAG_COMPRESSION, style.compressed ? COMPRESSION_ADOBE_DEFLATE : COMPRESSION_NONE);
  TIFFSetField(tiff, TIFFTAG_ORIENTATION, style.orientation);
  const uint16_t alpha = EXTRASAMPLE_UNASSALPHA;
  if (style.alpha) TIFFSetField(tiff, TIFFTAG_EXTRASAMPLES, 1, &alpha);
  const int across = style.tiled ? 16 : picture.width, down = style.tiled ? 16 : 5;
  if (style.tiled) TIFFSetField(tiff, TIFFTAG_TILEWIDTH, across);
  TIFFSetField(tiff, style.tiled ? TIFFTAG_TILELENGTH : TIFFTAG_ROWSPERSTRIP, down);

  const auto write = style.tiled ? TIFFWriteEncodedTile : TIFFWriteEncodedStrip;
  uint32_t number = 0;
  for (int plane = 0; plane < (style.planar ? samples : 1); ++plane) {
    for (int y = 0; y < picture.height; y += down) {
      for (int x = 0; x < picture.width; x += across) {
        const int rows = style.tiled ? down : std::min(down, picture.height - y);
        std::string data = TiffSamples(picture, style, {x, y, across, rows}, plane);
        write(tiff, number++, data.data(), static_cast<tmsize_t>(data.size()));
      }
    }
  }
  TIFFClose(tiff);
  return Slurp(folder / "image.tiff");
}

std::string MakeInterlacedPngWithAlpha(const Picture& picture) {
  std::string file;
  png_structp png = png_create_write_struct(PNG_LIBPNG_VER_STRING, nullptr, nullptr, nullptr);
  png_infop info = png_create_info_struct(png);
  const auto write = [](png_structp to, png_bytep bytes, size_t count) {
    static_cast<std::string*>(png_get_io_ptr(to))->append(reinterpret_cast<char*>(bytes), count);
  };
  png_set_write_fn(png, &file, write, [](png_structp) {});
  png_set_IHDR(png, info, picture.width, picture.height, 8, PNG_COLOR_TYPE_RGBA, PNG_INTERLACE_ADAM7,
               PNG_COMPRESSION_TYPE_DEFAULT, PNG_FILTER_TYPE_DEFAULT);
  png_write_info(png, info);
  for (int passes = png_set_interlace_handling(png); passes > 0; --passes) {
    for (int y = 0; y < picture.height; ++y) png_write_row(png, RowWith(picture, y, 7).data());
  }
  png_write_end(png, info);
  png_destroy_write_struct(&png, &info);
  return file;
}

std::string MakeAvif([[maybe_unused]] const Picture& picture) {
  std::string file;
#ifdef SHARDPACK_HAVE_AVIF
  avifImage* image = avifImageCreate(picture.width, picture.height, 8, AVIF_PIXEL_FORMAT_YUV444);
  avifRGBImage rgb;
  avifRGBImageSetDefaults(&rgb, image);
  rgb.format = AVIF_RGB_FORMAT_RGB;
  rgb.pixels = const_cast<uint8_t*>(picture.bytes.data());
  rgb.rowBytes = 3 * picture.width;
  avifEncoder* encoder = avifEncoderCreate();
  avifRWData data{};
  if (avifImageRGBToYUV(image, &rgb) == AVIF_RESULT_OK &&
      avifEncoderWrite(encoder, image, &data) == AVIF_RESULT_OK)
    file.assign(data.data, data.data + data.size);
  avifRWDataFree(&data);
  avifEncoderDestroy(encoder);
  avifImageDestroy(image);
#endif
  return file;
}

std::string MakeWebp(const Picture& picture) {
  uint8_t* bytes = nullptr;
  const size_t size =
      WebPEncodeLosslessRGB(picture.bytes.data(), picture.width, picture.height, 3 * picture.width, &bytes);
  std::string file(reinterpret_cast<char*>(bytes), size);
  WebPFree(bytes);
  return file;
}

std::string MakeBmp(int width, int height, int bits, int compression, const std::string& tables,
                    const std::string& pixels) {
  const int table_bytes = static_cast<int>(tables.size()), colours = bits <= 8 ? table_bytes / 4 : 0;
  std::string file = "BM";
  for (const int field :
       {0, 0, 54 + table_bytes, 40, width, height, bits << 16 | 1, compression, 0, 0, 0, colours, 0}) {
    AppendLittle<int32_t>(file, field);
  }
  return file + tables + pixels;
}

std::string MakeBmp(const Picture& picture) {
  std::string pixels;
  for (int y = picture.height - 1; y >= 0; --y) {
    for (int i = 0; i < 3 * picture.width; ++i) {
      pixels += static_cast<char>(picture.view().row(y)[i / 3 * 3 + 2 - i % 3]);
    }
    pixels.resize(CeilDiv<size_t>(pixels.size(), 4) * 4);
  }
  return MakeBmp(picture.width, picture.height, 24, 0, "", pixels);
}

std::string MakePpm(const Picture& picture, bool text) {
  std::string file = text ? "P3\n# a comment\n" : "P6\n";
  file += std::to_string(picture.width) + " " + std::to_string(picture.height) + "\n255\n";
  for (int i = 0; i < 3 * picture.width * picture.height; ++i) {
    file +=
        text ? std::to_string(picture.bytes[i]) + " " : std::string(1, static_cast<char>(picture.bytes[i]));
  }
  return file;
}

std::string MakeGif(const Picture& picture, bool interlaced, int left, int top) {
  std::string file;
  const auto write = [](GifFileType* to, const GifByteType* bytes, int count) {
    static_cast<std::string*>(to->UserData)->append(reinterpret_cast<const char*>(bytes), count);
    return count;
  };
  GifFileType* gif = EGifOpen(&file, write, nullptr);
  GifColorType colours[256] = {};
  std::memcpy(colours, picture.bytes.data(), size_t{3} * picture.width * picture.height);
  const ColorMapObject palette = {256, 8, false, colours};
  EGifPutScreenDesc(gif, picture.width + 2 * left, picture.height + 2 * top, 8, 0, &palette);
  EGifPutImageDesc(gif, left, top, picture.width, picture.height, interlaced, nullptr);
  using Passes = std::vector<std::pair<int, int>>;
  for (const auto& [first, step] : interlaced ? Passes{{0, 8}, {4, 8}, {2, 4}, {1, 2}} : Passes{{0, 1}}) {
    for (int y = first; y < picture.height; y += step) {
      for (int x = 0; x < picture.width; ++x)
        EGifPutPixel(gif, static_cast<GifPixelType>(y * picture.width + x));
    }
  }
  EGifCloseFile(gif, nullptr);
  return file;
}

}  // namespace shardpack::testing
