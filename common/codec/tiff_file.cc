#include "common/codec/tiff_file.h"

#include <cstdio>
#include <memory>
#include <new>

#include "common/base/text.h"
#include "common/codec/format_decoder.h"

namespace shardpack {

TiffFile::TiffFile(std::string_view bytes) : bytes_(bytes) {
  const std::unique_ptr<TIFFOpenOptions, void (*)(TIFFOpenOptions*)> options(TIFFOpenOptionsAlloc(),
                                                                             TIFFOpenOptionsFree);
  if (options == nullptr) throw std::bad_alloc();
  TIFFOpenOptionsSetErrorHandlerExtR(options.get(), OnError, this);
  TIFFOpenOptionsSetWarningHandlerExtR(options.get(), OnWarning, this);
  TIFFOpenOptionsSetMaxSingleMemAlloc(options.get(), 4 * kMaxImagePixels);
  const auto write = [](thandle_t, void*, tmsize_t) -> tmsize_t { return -1; };
  const auto close = [](thandle_t) { return 0; };
  tiff_ =
      TIFFClientOpenExt("image", "rm", this, Read, write, Seek, close, Size, nullptr, nullptr, options.get());
  if (tiff_ == nullptr) return;
  // The file opened, so any errors so far were about tags that the pixels do not need.
  complaint_[0] = '\0';
  read_past_end_ = false;
}

TiffFile::~TiffFile() {
  if (tiff_ != nullptr) TIFFClose(tiff_);
}

absl::Status TiffFile::Failure() const {
  if (read_past_end_) return Truncated(ImageFormat::kTiff);
  return Corrupt(ImageFormat::kTiff, complained() ? Printable(complaint_).c_str() : "invalid data");
}

tmsize_t TiffFile::Read(thandle_t file, void* out, tmsize_t count) {
  auto& self = *static_cast<TiffFile*>(file);
  const size_t copied = self.position_ < self.bytes_.size()
                            ? self.bytes_.copy(static_cast<char*>(out), count, self.position_)
                            : 0;
  self.position_ += copied;
  self.read_past_end_ |= static_cast<tmsize_t>(copied) < count;
  return static_cast<tmsize_t>(copied);
}

toff_t TiffFile::Seek(thandle_t file, toff_t offset, int whence) {
  auto& self = *static_cast<TiffFile*>(file);
  if (whence == SEEK_CUR) offset += self.position_;
  if (whence == SEEK_END) offset += self.bytes_.size();
  return self.position_ = offset;
}

toff_t TiffFile::Size(thandle_t file) { return static_cast<TiffFile*>(file)->bytes_.size(); }

int TiffFile::OnError(TIFF*, void* file, const char*, const char* format, va_list arguments) {
  auto& self = *static_cast<TiffFile*>(file);
  if (!self.complained()) std::vsnprintf(self.complaint_, sizeof(self.complaint_), format, arguments);
  return 1;  // Keeps it from the global handler, which prints.
}

// The JPEG and fax codecs only warn when their data ends early.
int TiffFile::OnWarning(TIFF*, void* file, const char*, const char* format, va_list arguments) {
  auto& self = *static_cast<TiffFile*>(file);
  if (self.complained()) return 1;
  std::vsnprintf(self.complaint_, sizeof(self.complaint_), format, arguments);
  if (std::strstr(self.complaint_, "remature") == nullptr) self.complaint_[0] = '\0';
  return 1;
}

}  // namespace shardpack
