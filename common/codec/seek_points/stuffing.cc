#include "common/codec/seek_points/stuffing.h"

#include <algorithm>
#include <cstring>

namespace shardpack {

Unstuffed Unstuff(std::string_view stuffed, uint8_t* out, std::vector<uint32_t>* stuffing) {
  Unstuffed done;
  while (done.read < stuffed.size()) {
    const size_t plain = std::min(stuffed.find('\xFF', done.read), stuffed.size()) - done.read;
    std::memcpy(out + done.written, stuffed.data() + done.read, plain);
    done.read += plain;
    done.written += plain;
    if (stuffed.size() - done.read < 2 || stuffed[done.read + 1] != '\0') break;
    out[done.written++] = 0xFF;
    done.read += 2;
    if (stuffing != nullptr) stuffing->push_back(done.written);
  }
  return done;
}

void SegmentBytes::CopyTo(uint8_t* out, size_t room) const {
  std::string_view rest = stuffed.substr(0, room);
  Unstuffed piece = Unstuff(rest, out);
  size_t bits = 8 * piece.written;
  for (const uint8_t padding : paddings) {
    if (piece.written == 0 || rest.size() < piece.read + 3) return;
    rest.remove_prefix(piece.read + 2);
    bits -= padding;
    uint8_t* const next = out + (bits + 7) / 8;
    piece = Unstuff(rest, next);
    if (const int gap = -bits % 8; gap > 0 && piece.written > 0) {
      next[-1] = (next[-1] >> gap << gap) | next[0] >> (8 - gap);
      for (size_t i = 0; i + 1 < piece.written; ++i) next[i] = next[i] << gap | next[i + 1] >> (8 - gap);
      next[piece.written - 1] <<= gap;
    }
    bits += 8 * piece.written;
  }
}

}  // namespace shardpack
