#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "common/codec/codec.h"
#include "common/codec/seek_points/recorder.h"
#include "packer/input/local/contents.h"
#include "packer/sample/shrinker.h"
#include "packer/tar/tar_writer.h"

namespace shardpack {

// One split's share of a source.
struct SplitContents {
  const Contents& contents;
  const Catalog& catalog;
  int short_side = 0, quality = 0;  // 0 unless its images are shrunk.
};

// Checks a sample's files and makes its members. Use one per thread.
class SampleBuilder {
 public:
  struct Made {
    TarSample sample;
    bool kept_large = false;  // Shrinking would have changed its mask's values.
  };

  explicit SampleBuilder(const SplitContents& split) : split_(split) {}

  // `files` are the bytes of its members. Damaged or Unsupported, with the cause alone, if one is at fault.
  absl::StatusOr<Made> Make(size_t sample, std::span<const std::string_view> files);

 private:
  struct Part {
    const File& file;
    const Field& field;
    std::string_view bytes;
    std::optional<ImageInfo> image;
    std::string shrunk;
    std::optional<std::string> seek_points;
  };

  absl::Status Examine(Part& part);
  absl::Status Shrink(Part& part, const Part* main, const std::optional<ImageInfo>& owner);

  const SplitContents& split_;
  ImageDecoder decoder_;
  SeekPointRecorder recorder_;
  Shrinker shrinker_;
};

// The cause of a fault in one of a sample's files, which names the file unless it names the sample.
absl::Status InFile(const absl::Status& fault, const File& file, const Catalog::Entry& sample);

// The members of a JSON object that name a source path exactly, even if it is not UTF-8.
std::string SourceAsJson(std::string_view source);

}  // namespace shardpack
