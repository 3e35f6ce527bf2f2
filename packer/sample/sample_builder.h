// Turns named bytes into one checked sample, as it will lie in a shard's tar.
#pragma once

#include <optional>
#include <string>
#include <string_view>

#include "common/codec/codec.h"
#include "common/codec/seek_points/recorder.h"
#include "packer/sample/sample_input.h"
#include "packer/sample/shrinker.h"
#include "packer/tar/tar_writer.h"

namespace shardpack {

struct BuiltSample : TarSample {
  bool kept_large = false;       // It was not shrunk, because that would have changed its mask's values.
  bool has_bad_json = false;     // Its JSON could not be read for the columns.
  bool could_be_faster = false;  // With SampleSettings::optimize_jpeg.
  std::string unfit;            // Why a recipe would refuse its mask or its clip. A Python transform may not.
  std::string misplaced_boxes;  // Why they do not seem to belong to its image.
};

// Use one per thread. A bad image gives Damaged or Unsupported. The error says what is wrong, but not which
// sample it is; the caller adds that.
class SampleBuilder {
 public:
  // Checks and shrinks the images, and adds the label and the metadata as further fields.
  absl::StatusOr<BuiltSample> BuildSample(SampleInput input, const SampleSettings& settings);
  // Checks one image ahead of BuildSample, which then uses the seek points that this leaves in `field`.
  absl::StatusOr<ImageInfo> CheckImage(FieldInput& field, Check check);

 private:
  struct Member;

  absl::Status CheckFitForRecipes(const std::vector<Member>& members, Check check);
  void Optimize(Member& member);
  absl::Status Shrink(Member& member, bool is_first, const ImageInfo& owner, const SampleSettings& settings);

  ImageDecoder decoder_;
  SeekPointRecorder recorder_;
  Shrinker shrinker_;
};

ImageFacts FactsOf(const ImageInfo& image);

// Makes a bad sample's error name the file at fault, unless that is the sample's source path anyway.
absl::Status InFile(const absl::Status& fault, std::string_view path, std::string_view source_path);

}  // namespace shardpack
