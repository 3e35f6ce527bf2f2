#include "common/codec/tiff_pixels.h"

#include <algorithm>
#include <cmath>

namespace shardpack {
namespace {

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

TiffPixels::TiffPixels(const TiffFile& file, const std::optional<Rgb>& background)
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
  const bool has_plain_alpha =
      extra_count > 0 && extras[0] == EXTRASAMPLE_UNASSALPHA && channels_ < std::min(4, samples_);
  if (premultiplied_ || has_plain_alpha) background_ = background;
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

double TiffPixels::Value(const uint8_t* row, size_t index) const {
  const uint8_t* bytes = row + index * bits_ / 8;
  switch (bits_) {
    case 12:
      return index % 2 == 0 ? bytes[0] << 4 | bytes[1] >> 4 : (bytes[0] & 0xF) << 8 | bytes[1];
    case 16:
      return sample_format_ == SAMPLEFORMAT_INT ? LoadLittle<int16_t>(bytes) : LoadLittle<uint16_t>(bytes);
    case 32:
      if (sample_format_ == SAMPLEFORMAT_IEEEFP) return LoadLittle<float>(bytes);
      return LoadLittle<int32_t>(bytes);
    default:
      return PackedSample(row, index, bits_);
  }
}

// A palette index, or else a sample brought to 8 bits.
uint8_t TiffPixels::Level(const uint8_t* row, size_t index) const {
  if (bits_ == 8) return row[index];
  const double value = Value(row, index);
  // Pillow takes signed, 32-bit and floating-point samples as levels, without scaling them.
  if (bits_ == 32 || (bits_ == 16 && sample_format_ == SAMPLEFORMAT_INT))
    return value > 0 ? static_cast<uint8_t>(std::min(value, 255.0)) : 0;
  const auto whole = static_cast<uint32_t>(value);
  if (photometric_ == PHOTOMETRIC_PALETTE) return whole;
  return bits_ == 16 && channels_ > 1 ? whole >> 8 : Scaled(whole, (1 << bits_) - 1);
}

bool TiffPixels::CopyValues(const uint8_t* row, size_t first, int count, uint8_t* out) const {
  for (int x = 0; x < count; ++x) {
    double value = Value(row, (first + x) * (separate_ ? 1 : samples_));
    if (photometric_ == PHOTOMETRIC_MINISWHITE && bits_ <= 8) value = (1 << bits_) - 1 - value;
    if (value != std::floor(value) || value < 0 || value > 255) return false;
    std::memset(out + size_t{3} * x, static_cast<int>(value), 3);
  }
  return true;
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
    for (int i = 0; i < used_samples(); ++i) {
      levels[i] =
          separate_ ? Level(row + i * plane_bytes, first + x) : Level(row, (first + x) * samples_ + i);
    }
    const Rgb colour = Colour(levels);
    StorePixel(background_ ? Over(*background_, colour.data(), levels[used_samples() - 1]) : colour, out, x);
  }
}

}  // namespace shardpack
