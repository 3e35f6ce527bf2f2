#include "common/format/frames.h"

#include <zstd.h>

#include "common/base/hash.h"

namespace shardpack {
namespace {

// Images are compressed already. What zstd removes is tar's padding, and level 1 finds all of that.
constexpr int kLevel = 1;
// This level tries no Huffman code, which gains nothing on a JPEG and takes two thirds of the time.
constexpr int kJpegLevel = -1;

constexpr uint32_t kSeekTableFrameMagic = 0x184D2A5E;
constexpr uint32_t kSeekTableFooterMagic = 0x8F92EAB1;

}  // namespace

FrameEncoder::FrameEncoder() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!context_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
}

absl::StatusOr<std::string> FrameEncoder::Compress(std::string_view tar, Content content) {
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel,
                         content == Content::kMostlyJpeg ? kJpegLevel : kLevel);
  std::string stored(ZSTD_compressBound(tar.size()), '\0');
  const size_t bytes = ZSTD_compress2(context_.get(), stored.data(), stored.size(), tar.data(), tar.size());
  if (ZSTD_isError(bytes)) return IoError("zstd cannot compress: %s", ZSTD_getErrorName(bytes));
  stored.resize(bytes);
  return stored;
}

FrameDecoder::FrameDecoder() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
}

absl::StatusOr<std::string_view> FrameDecoder::Open(const Frame& frame, std::string_view stored,
                                                    Compression compression) {
  if (!FrameIsIntact(frame, stored))
    return Damaged("bytes %d to %d fail their checksum", frame.offset, frame.end());
  if (compression == Compression::kNone) return stored;
  char* tar = tar_.Reserve(frame.tar_bytes + 1);
  const size_t bytes =
      ZSTD_decompressDCtx(context_.get(), tar, frame.tar_bytes, stored.data(), stored.size());
  if (bytes != frame.tar_bytes) {
    return Damaged("bytes %d to %d do not decompress (%s)", frame.offset, frame.end(),
                   ZSTD_isError(bytes) ? ZSTD_getErrorName(bytes) : "wrong size");
  }
  return std::string_view(tar, bytes);
}

bool FrameIsIntact(const Frame& frame, std::string_view stored) {
  return stored.size() == frame.bytes && Hash(stored) == frame.hash;
}

std::string SerializeSeekTable(std::span<const SeekTableEntry> frames) {
  std::string table;
  AppendLittle(table, kSeekTableFrameMagic);
  AppendLittle<uint32_t>(table, SeekTableBytes(frames.size()) - 8);
  for (const SeekTableEntry& frame : frames) {
    AppendLittle(table, frame.bytes);
    AppendLittle(table, frame.tar_bytes);
  }
  AppendLittle<uint32_t>(table, frames.size());
  AppendLittle<uint8_t>(table, 0);  // No checksums here: each frame carries its own.
  AppendLittle(table, kSeekTableFooterMagic);
  return table;
}

}  // namespace shardpack
