// manifest.json and splits.json, as docs/reference/format.md specifies them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

inline constexpr int kFormatVersion = 1;
inline constexpr std::string_view kManifestName = "manifest.json";
inline constexpr std::string_view kSplitsName = "splits.json";
inline constexpr uint64_t kMaxManifestBytes = uint64_t{1} << 30;
inline constexpr uint64_t kMaxShardSamples = (uint64_t{1} << 31) - 1;
inline constexpr uint64_t kMaxSamples = uint64_t{1} << 48;

enum class Compression { kNone, kZstd };

struct ShardInfo {
  std::string name;  // Relative to the dataset's folder.
  uint64_t samples = 0;
  uint64_t bytes = 0;
  uint64_t tar_bytes = 0;  // After decompression.
  uint64_t hash = 0;       // Of the index's chunks section, and so of every byte of the shard.
  uint64_t index_bytes = 0;
  uint64_t index_hash = 0;  // Of the index's header, and so of every section.

  Compression compression() const { return name.ends_with(".zst") ? Compression::kZstd : Compression::kNone; }
  bool operator==(const ShardInfo&) const = default;
};

struct Manifest {
  uint64_t seed = 0;                 // Of the shuffle when packing.
  std::vector<std::string> classes;  // UTF-8. A label is a position in this list.
  std::vector<std::string> fields;   // Every field name in the dataset, sorted.
  std::vector<ShardInfo> shards;
  // If not 0, larger images were shrunk to this short side, and JPEGs among them saved at this quality.
  uint64_t short_side = 0, quality = 0;

  uint64_t samples() const;
  uint64_t bytes() const;
  // A hash of the first `shard_count` shards. After an append, the old count still gives the old fingerprint.
  uint64_t Fingerprint(size_t shard_count) const;
  uint64_t Fingerprint() const { return Fingerprint(shards.size()); }
  bool operator==(const Manifest&) const = default;
};

std::string ShardName(size_t number, Compression compression);
std::string IndexName(size_t number);
std::string SeekName(size_t number);

// Parse errors give the cause and the remedy, but not the file. The caller adds that.
std::string SerializeManifest(const Manifest& manifest);
absl::StatusOr<Manifest> ParseManifest(std::string_view text);

std::string SerializeSplits(const std::vector<std::string>& names);
absl::StatusOr<std::vector<std::string>> ParseSplits(std::string_view text);

}  // namespace shardpack
