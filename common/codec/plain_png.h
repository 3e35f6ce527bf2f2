#pragma once

#include <isa-l/igzip_lib.h>

#include <string_view>

#include "common/base/bytes.h"
#include "common/codec/format_decoder.h"

namespace shardpack {

// Decodes the usual PNG, which has 8 bits a channel, no palette and no interlacing. It inflates with ISA-L,
// stops at the box's last row, and unfilters nothing to its right.
class PlainPngDecoder {
 public:
  // libpng must have accepted the header. False for any other kind of PNG, and if the data that it reads is
  // damaged. Of the PNGs that need a background, it takes only RGBA.
  bool Decode(std::string_view png, const Box& box, const std::optional<Rgb>& background, RgbBuffer& buffer);

 private:
  inflate_state inflater_;
  Scratch<uint8_t> filtered_, rows_;
};

}  // namespace shardpack
