#include "common/format/chunks.h"

#include <zstd.h>

#include "common/base/hash.h"

namespace shardpack {
namespace {

// Images are compressed already. What zstd removes is tar's padding, and level 1 finds all of that.
constexpr int kLevel = 1;
// This level tries no Huffman code, which gains nothing on a JPEG and takes two thirds of the time.
constexpr int kJpegLevel = -1;

constexpr uint32_t kSkippableFrameMagic = 0x184D2A5E;
constexpr uint32_t kZstdSeekTableFooterMagic = 0x8F92EAB1;

}  // namespace

ChunkEncoder::ChunkEncoder() : context_(ZSTD_createCCtx(), ZSTD_freeCCtx) {
  if (!context_) throw std::bad_alloc();
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_checksumFlag, 1);
}

absl::StatusOr<std::string> ChunkEncoder::Compress(std::string_view tar, Content content) {
  ZSTD_CCtx_setParameter(context_.get(), ZSTD_c_compressionLevel,
                         content == Content::kMostlyJpeg ? kJpegLevel : kLevel);
  std::string stored(ZSTD_compressBound(tar.size()), '\0');
  const size_t bytes = ZSTD_compress2(context_.get(), stored.data(), stored.size(), tar.data(), tar.size());
  if (ZSTD_isError(bytes)) return IoError("zstd cannot compress: %s", ZSTD_getErrorName(bytes));
  stored.resize(bytes);
  return stored;
}

ChunkDecoder::ChunkDecoder() : context_(ZSTD_createDCtx(), ZSTD_freeDCtx) {
  if (!context_) throw std::bad_alloc();
  // The index's hash has covered the same bytes. This is ZSTD_d_forceIgnoreChecksum, and a zstd that lacks it
  // is only slower.
  ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_experimentalParam3, 1);
}

absl::StatusOr<std::string_view> ChunkDecoder::Open(const Chunk& chunk, std::string_view stored,
                                                    Compression compression) {
  if (!ChunkIsIntact(chunk, stored))
    return Damaged("bytes %d to %d fail their checksum", chunk.offset, chunk.end());
  return OpenIntact(chunk, stored, compression);
}

absl::StatusOr<std::string_view> ChunkDecoder::OpenIntact(const Chunk& chunk, std::string_view stored,
                                                          Compression compression, char* room) {
  if (compression == Compression::kNone) return stored;
  char* tar = room != nullptr ? room : tar_.Reserve(chunk.tar_bytes + 1);
  const size_t bytes =
      ZSTD_decompressDCtx(context_.get(), tar, chunk.tar_bytes, stored.data(), stored.size());
  if (bytes != chunk.tar_bytes) {
    return Damaged("bytes %d to %d do not decompress (%s)", chunk.offset, chunk.end(),
                   ZSTD_isError(bytes) ? ZSTD_getErrorName(bytes) : "wrong size");
  }
  return std::string_view(tar, bytes);
}

bool ChunkIsIntact(const Chunk& chunk, std::string_view stored) {
  return stored.size() == chunk.bytes && Hash(stored) == chunk.hash;
}

std::string SerializeZstdSeekTable(std::span<const ZstdSeekTableEntry> chunks) {
  std::string table;
  AppendLittle(table, kSkippableFrameMagic);
  AppendLittle<uint32_t>(table, ZstdSeekTableBytes(chunks.size()) - 8);
  for (const ZstdSeekTableEntry& chunk : chunks) {
    AppendLittle(table, chunk.bytes);
    AppendLittle(table, chunk.tar_bytes);
  }
  AppendLittle<uint32_t>(table, chunks.size());
  AppendLittle<uint8_t>(table, 0);  // No checksums here: each chunk carries its own.
  AppendLittle(table, kZstdSeekTableFooterMagic);
  return table;
}

}  // namespace shardpack
