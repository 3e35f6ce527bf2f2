// Turns a TIFF's samples into RGB as Pillow does. libtiff's own conversion multiplies colours by
// alpha and rounds differently.
#pragma once

#include <cstddef>
#include <cstdint>

#include "common/codec/format_decoder.h"
#include "common/codec/tiff_file.h"

namespace shardpack {

class TiffPixels {
 public:
  // May ask libtiff to hand over JPEG data as RGB.
  explicit TiffPixels(const TiffFile& file, const std::optional<Rgb>& background = std::nullopt);

  // False for the colour spaces and sample types that are left to libtiff.
  bool convertible() const;

  // How many separately stored planes a pixel needs.
  int planes() const { return separate_ ? used_samples() : 1; }

  // Converts `count` pixels from pixel `first` of a row, whose planes lie `plane_bytes` apart.
  void Convert(const uint8_t* row, size_t plane_bytes, size_t first, int count, uint8_t* out) const;

  bool has_one_channel() const { return channels_ == 1; }
  // Like Convert, for one channel that is neither scaled nor looked up. False if a byte cannot hold a value.
  bool CopyValues(const uint8_t* row, size_t first, int count, uint8_t* out) const;

 private:
  int used_samples() const { return channels_ + (background_ && !premultiplied_); }
  double Value(const uint8_t* row, size_t index) const;
  void ReadPalette(const TiffFile& file);
  uint8_t Level(const uint8_t* row, size_t index) const;
  Rgb Colour(const uint8_t (&levels)[4]) const;

  int photometric_, bits_, samples_, sample_format_;
  bool separate_;
  bool premultiplied_ = false;
  int channels_ = 0;               // The samples that decide the colour; 0 in an unknown colour space.
  std::optional<Rgb> background_;  // Only if there is alpha, which is then the last sample in use.
  Palette palette_ = {};
};

}  // namespace shardpack
