// Compressing, checking and opening frames, and the zstd seek table.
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

// Use one per thread.
class FrameEncoder {
 public:
  enum class Content { kAnything, kMostlyJpeg };

  FrameEncoder();
  // One checksummed zstd frame.
  absl::StatusOr<std::string> Compress(std::string_view tar, Content content = Content::kAnything);

 private:
  std::unique_ptr<ZSTD_CCtx_s, size_t (*)(ZSTD_CCtx_s*)> context_;
};

// Use one per thread.
class FrameDecoder {
 public:
  FrameDecoder();
  // Checks a frame's bytes and gives its part of the tar, valid until the next call.
  absl::StatusOr<std::string_view> Open(const Frame& frame, std::string_view stored, Compression compression);

 private:
  std::unique_ptr<ZSTD_DCtx_s, size_t (*)(ZSTD_DCtx_s*)> context_;
  Scratch<char> tar_;
};

// Whether `stored` is the frame that the index describes.
bool FrameIsIntact(const Frame& frame, std::string_view stored);

struct SeekTableEntry {
  uint32_t bytes = 0, tar_bytes = 0;
};

constexpr uint64_t SeekTableBytes(uint64_t frames) { return 17 + 8 * frames; }
std::string SerializeSeekTable(std::span<const SeekTableEntry> frames);

}  // namespace shardpack
