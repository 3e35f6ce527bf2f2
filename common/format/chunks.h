// Compressing, checking and opening chunks, and the zstd seek table.
#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "common/base/bytes.h"
#include "common/base/status.h"
#include "common/format/index.h"

struct ZSTD_CCtx_s;
struct ZSTD_DCtx_s;

namespace shardpack {

// Compresses chunks. Use one per thread.
class ChunkEncoder {
 public:
  enum class Content { kAnything, kMostlyJpeg };

  ChunkEncoder();
  // Returns one chunk, with zstd's checksum. In zstd's terms it is a frame.
  absl::StatusOr<std::string> Compress(std::string_view tar, Content content = Content::kAnything);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
};

// Checks and decompresses chunks. Use one per thread.
class ChunkDecoder {
 public:
  ChunkDecoder();
  // Checks a chunk's bytes and gives its part of the tar, valid until the next call.
  absl::StatusOr<std::string_view> Open(const Chunk& chunk, std::string_view stored, Compression compression);
  // The same for bytes that have been checked. It decompresses into `room`, if that is given.
  absl::StatusOr<std::string_view> OpenIntact(const Chunk& chunk, std::string_view stored,
                                              Compression compression, char* room = nullptr);

 private:
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  Scratch<char> tar_;
};

// Whether `stored` is the chunk that the index describes.
bool ChunkIsIntact(const Chunk& chunk, std::string_view stored);

struct ZstdSeekTableEntry {
  uint32_t bytes = 0, tar_bytes = 0;
};

constexpr uint64_t ZstdSeekTableBytes(uint64_t chunks) { return 17 + 8 * chunks; }
std::string SerializeZstdSeekTable(std::span<const ZstdSeekTableEntry> chunks);

}  // namespace shardpack
