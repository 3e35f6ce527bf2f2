#pragma once

#include <string>

#include "common/codec/jpeg_errors.h"

namespace shardpack {

// A libjpeg compressor that writes to a string. libjpeg's own memory destination loses track of its buffer
// after an error.
class JpegWriter {
 public:
  explicit JpegWriter(JpegErrors& errors) {
    jpeg_.err = errors.manager();
    jpeg_.client_data = this;
    destination_.init_destination = [](j_compress_ptr jpeg) { Of(jpeg).Drain(0); };
    destination_.empty_output_buffer = [](j_compress_ptr jpeg) -> boolean {
      Of(jpeg).Drain(kChunkBytes);
      return TRUE;
    };
    destination_.term_destination = [](j_compress_ptr jpeg) {
      Of(jpeg).Drain(kChunkBytes - jpeg->dest->free_in_buffer);
    };
  }
  ~JpegWriter() { jpeg_destroy_compress(&jpeg_); }
  JpegWriter(const JpegWriter&) = delete;
  JpegWriter& operator=(const JpegWriter&) = delete;

  // Call it once, within JpegErrors::Try.
  jpeg_compress_struct& Create() {
    jpeg_create_compress(&jpeg_);
    jpeg_.dest = &destination_;
    return jpeg_;
  }

  std::string bytes() && { return std::move(bytes_); }

 private:
  static constexpr size_t kChunkBytes = 16384;

  static JpegWriter& Of(j_compress_ptr jpeg) { return *static_cast<JpegWriter*>(jpeg->client_data); }

  void Drain(size_t count) {
    bytes_.append(reinterpret_cast<const char*>(chunk_), count);
    destination_.next_output_byte = chunk_;
    destination_.free_in_buffer = kChunkBytes;
  }

  jpeg_compress_struct jpeg_ = {};
  jpeg_destination_mgr destination_ = {};
  JOCTET chunk_[kChunkBytes] = {};
  std::string bytes_;
};

}  // namespace shardpack
