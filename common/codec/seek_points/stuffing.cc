#include "common/codec/seek_points/stuffing.h"

#include <algorithm>
#include <bit>
#include <cstring>

#include "common/base/bytes.h"

namespace shardpack {

Unstuffed Unstuff(std::string_view stuffed, uint8_t* out, std::vector<uint32_t>* stuffing) {
  constexpr uint64_t kOnes = 0x0101010101010101, kLowBits = 0x7F * kOnes;
  constexpr size_t kPrefetchBytes = 1024;  // The file was read long ago, and has left the caches.
  Unstuffed done;
  while (done.read < stuffed.size()) {
    // A segment is too short for memchr and memcpy to pay.
    uint64_t found = 0;
    while (found == 0 && stuffed.size() - done.read >= sizeof(found)) {
      __builtin_prefetch(stuffed.data() + done.read + kPrefetchBytes);
      const auto word = LoadLittle<uint64_t>(stuffed.data() + done.read);
      std::memcpy(out + done.written, &word, sizeof(word));
      found = ((word & kLowBits) + kOnes) & word & ~kLowBits;
      if (found == 0) [[likely]]
        done.read += 8, done.written += 8;
    }
    if (found != 0) {
      done.read += std::countr_zero(found) / 8, done.written += std::countr_zero(found) / 8;
    } else {
      while (done.read < stuffed.size() && stuffed[done.read] != '\xFF')
        out[done.written++] = stuffed[done.read++];
    }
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
