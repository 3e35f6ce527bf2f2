#pragma once

#include <isa-l/crc.h>

#include <algorithm>
#include <string_view>

#include "common/codec/big_endian.h"

namespace shardpack {

// Steps through a file's chunks without libpng, which reaches those after the pixels only by decoding them.
class PngChunks {
 public:
  explicit PngChunks(std::string_view png) : rest_(png.substr(std::min(kSignatureBytes, png.size()))) {}

  // False after IEND, or when no whole chunk is left.
  bool Next() {
    if (rest_.size() < kFramingBytes || (!chunk_.empty() && type() == "IEND")) return false;
    const size_t bytes = kFramingBytes + BigEndian(rest_.substr(0, 4));
    if (bytes > rest_.size()) return false;
    chunk_ = rest_.substr(0, bytes);
    rest_.remove_prefix(bytes);
    return true;
  }

  std::string_view type() const { return chunk_.substr(4, 4); }
  std::string_view data() const { return chunk_.substr(8, chunk_.size() - kFramingBytes); }
  bool is_intact() const {
    return crc32_gzip_refl(0, reinterpret_cast<const uint8_t*>(chunk_.data()) + 4, chunk_.size() - 8) ==
           BigEndian(chunk_.substr(chunk_.size() - 4));
  }

 private:
  static constexpr size_t kSignatureBytes = 8, kFramingBytes = 12;

  std::string_view rest_, chunk_;
};

}  // namespace shardpack
