#include "common/codec/tiff_pixels.h"

#include <algorithm>

namespace shardpack {
namespace {

// Pillow takes signed, 32-bit and floating-point samples as levels, without scaling them.
template <typename T>
uint8_t Clipped(const uint8_t* row, size_t index) {
  const T value = LoadLittle<T>(row + index * sizeof(T));
  return value > 0 ? static_cast<uint8_t>(std::min<T>(value, 255)) : 0;
}

uint8_t Scaled(uint32_t value, uint32_t max_value) { return (value * 255 + max_value / 2) / max_value; }

int ColourChannels(int photometric) {
  switch (photometric) {
    case PHOTOMETRIC_MINISWHITE:
    case PHOTOMETRIC_MINISBLACK:
    case PHOTOMETRIC_PALETTE:
      return 1;
    case PHOTOMETRIC_RGB:
      return 3;
    case PHOTOMETRIC_SEPARATED:
      return 4;
    default:
      return 0;
  }
}

}  // namespace

TiffPixels::TiffPixels(const TiffFile& file)
    : photometric_(file.Tag<uint16_t>(TIFFTAG_PHOTOMETRIC, PHOTOMETRIC_MINISWHITE)),
      bits_(file.Tag<uint16_t>(TIFFTAG_BITSPERSAMPLE, 1)),
      samples_(file.Tag<uint16_t>(TIFFTAG_SAMPLESPERPIXEL, 1)),
      sample_format_(file.Tag<uint16_t>(TIFFTAG_SAMPLEFORMAT, SAMPLEFORMAT_UINT)),
      separate_(file.Tag<uint16_t>(TIFFTAG_PLANARCONFIG, PLANARCONFIG_CONTIG) == PLANARCONFIG_SEPARATE) {
  const auto compression = file.Tag<uint16_t>(TIFFTAG_COMPRESSION, COMPRESSION_NONE);
  if (compression == COMPRESSION_OJPEG) return;
  if (compression == COMPRESSION_JPEG && photometric_ == PHOTOMETRIC_YCBCR && !separate_ &&
      TIFFSetField(file.get(), TIFFTAG_JPEGCOLORMODE, JPEGCOLORMODE_RGB) != 0) {
    photometric_ = PHOTOMETRIC_RGB;
  }
  channels_ = ColourChannels(photometric_);
  if (photometric_ == PHOTOMETRIC_PALETTE) ReadPalette(file);

  uint16_t extra_count = 0;
  const uint16_t* extras = nullptr;
  TIFFGetField(file.get(), TIFFTAG_EXTRASAMPLES, &extra_count, &extras);
  premultiplied_ = photometric_ == PHOTOMETRIC_RGB && extra_count > 0 && extras[0] == EXTRASAMPLE_ASSOCALPHA;
  if (premultiplied_) ++channels_;
}

void TiffPixels::ReadPalette(const TiffFile& file) {
  const uint16_t *red = nullptr, *green = nullptr, *blue = nullptr;
  if (bits_ > 8 || TIFFGetField(file.get(), TIFFTAG_COLORMAP, &red, &green, &blue) == 0) {
    channels_ = 0;
    return;
  }
  const auto high_byte = [](uint16_t value) { return static_cast<uint8_t>(value >> 8); };
  for (int i = 0; i < 1 << bits_; ++i)
    palette_[i] = {high_byte(red[i]), high_byte(green[i]), high_byte(blue[i])};
}

bool TiffPixels::convertible() const {
  if (channels_ == 0 || channels_ > samples_) return false;
  if (sample_format_ == SAMPLEFORMAT_IEEEFP) return bits_ == 32;
  if (sample_format_ != SAMPLEFORMAT_UINT && sample_format_ != SAMPLEFORMAT_INT) return false;
  return bits_ == 1 || bits_ == 2 || bits_ == 4 || bits_ == 8 || bits_ == 12 || bits_ == 16 || bits_ == 32;
}

// A palette index, or else a sample brought to 8 bits.
uint8_t TiffPixels::Level(const uint8_t* row, size_t index) const {
  switch (bits_) {
    case 8:
      return row[index];
    case 12: {
      const uint8_t* bytes = row + index * 3 / 2;
      const uint32_t word = bytes[0] << 8 | bytes[1];
      return Scaled(index % 2 == 0 ? word >> 4 : word & 0xFFF, 0xFFF);
    }
    case 16: {
      if (sample_format_ == SAMPLEFORMAT_INT) return Clipped<int16_t>(row, index);
      const auto value = LoadLittle<uint16_t>(row + 2 * index);
      return channels_ == 1 ? Scaled(value, 0xFFFF) : value >> 8;
    }
    case 32:
      return sample_format_ == SAMPLEFORMAT_IEEEFP ? Clipped<float>(row, index)
                                                   : Clipped<int32_t>(row, index);
    default: {
      const uint8_t value = PackedSample(row, index, bits_);
      return photometric_ == PHOTOMETRIC_PALETTE ? value : Scaled(value, (1 << bits_) - 1);
    }
  }
}

Rgb TiffPixels::Colour(const uint8_t (&levels)[4]) const {
  if (photometric_ == PHOTOMETRIC_PALETTE) return palette_[levels[0]];
  Rgb colour = {levels[0], levels[1], levels[2]};
  if (channels_ == 1) {
    colour.fill(photometric_ == PHOTOMETRIC_MINISWHITE ? 255 - levels[0] : levels[0]);
  } else if (photometric_ == PHOTOMETRIC_SEPARATED) {
    for (uint8_t& level : colour) level = ThroughInks(255 - level, 255 - levels[3]);
  } else if (premultiplied_) {
    for (uint8_t& level : colour) level = levels[3] == 0 ? 0 : std::min(level * 255 / levels[3], 255);
  }
  return colour;
}

void TiffPixels::Convert(const uint8_t* row, size_t plane_bytes, size_t first, int count,
                         uint8_t* out) const {
  if (photometric_ == PHOTOMETRIC_RGB && bits_ == 8 && samples_ == 3 && !separate_) {
    std::memcpy(out, row + 3 * first, size_t{3} * count);
    return;
  }
  for (int x = 0; x < count; ++x) {
    uint8_t levels[4] = {};
    for (int i = 0; i < channels_; ++i) {
      levels[i] =
          separate_ ? Level(row + i * plane_bytes, first + x) : Level(row, (first + x) * samples_ + i);
    }
    StorePixel(Colour(levels), out, x);
  }
}

}  // namespace shardpack
