#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/format/index.h"

namespace shardpack {

struct MemberRecord {
  std::string field;
  uint64_t offset = 0, bytes = 0;  // Of the member's data. IndexBuilder::AddSample is told where offset 0 is.
};

// What an index says about one sample.
struct SampleRecord {
  std::string source_path;
  int32_t label = kNoLabel;
  ImageFacts image;
  std::vector<MemberRecord> members;  // In the order of the tar.
  std::string seek_points;            // From JoinSeekRecords. The caller appends them to the seek file.
  uint64_t content_hash = 0;
  NamedCells cells;  // For the shard's column file, which the caller writes.
};

// Collects one shard's chunks and samples, each in the shard's order.
class IndexBuilder {
 public:
  // `removed` lists the ascending positions of removed samples. The samples that are added take the others.
  explicit IndexBuilder(std::vector<uint32_t> removed = {});

  void AddChunk(uint64_t bytes, uint64_t tar_bytes, uint64_t hash);
  // The members' offsets count from `tar_offset`.
  void AddSample(const SampleRecord& sample, uint64_t tar_offset);

  const ShardInfo& totals() const { return shard_; }
  const std::vector<std::string>& fields() const { return fields_; }

  struct Result {
    ShardInfo shard;
    std::string index;
  };
  Result Finish(std::string shard_name) const;

 private:
  void Append(const SampleRecord& sample, uint64_t tar_offset);
  void AppendRemoved();

  std::vector<uint32_t> removed_;
  ShardInfo shard_;
  std::vector<std::string> fields_;
  std::map<std::string, uint32_t> field_numbers_;
  uint64_t last_member_end_ = 0;
  std::string chunks_, members_, labels_, source_paths_, images_, seek_points_, content_hashes_;
  bool has_seek_points_ = false;
};

}  // namespace shardpack
