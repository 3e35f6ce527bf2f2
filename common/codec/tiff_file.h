// A TIFF in memory, opened with libtiff, which prints nothing.
#pragma once

#include <tiffio.h>

#include <cstdarg>
#include <cstdint>
#include <string_view>

#include "common/base/status.h"

namespace shardpack {

class TiffFile {
 public:
  // Reads the first directory. If that fails, get() is null and Failure says why.
  explicit TiffFile(std::string_view bytes);
  ~TiffFile();
  TiffFile(const TiffFile&) = delete;
  TiffFile& operator=(const TiffFile&) = delete;

  TIFF* get() const { return tiff_; }

  // Reads a tag that has one value. T must be the type that libtiff uses for that tag.
  template <typename T>
  T Tag(uint32_t tag, T fallback) const {
    TIFFGetField(tiff_, tag, &fallback);
    return fallback;
  }

  // Whether libtiff has reported damage. Some codecs do that and then return success, so check this too.
  bool complained() const { return complaint_[0] != '\0'; }
  absl::Status Failure() const;

 private:
  static tmsize_t Read(thandle_t file, void* out, tmsize_t count);
  static toff_t Seek(thandle_t file, toff_t offset, int whence);
  static toff_t Size(thandle_t file);
  static int OnError(TIFF*, void* file, const char* module, const char* format, va_list arguments);
  static int OnWarning(TIFF*, void* file, const char* module, const char* format, va_list arguments);

  std::string_view bytes_;
  uint64_t position_ = 0;
  bool read_past_end_ = false;
  char complaint_[160] = "";  // libtiff's first error since the file was opened.
  TIFF* tiff_ = nullptr;
};

}  // namespace shardpack
