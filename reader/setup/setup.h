#pragma once

#include <memory>
#include <vector>

#include "common/base/launcher.h"
#include "common/base/log.h"
#include "common/codec/seek_points/decoder_path.h"
#include "reader/fetch/fetcher.h"
#include "reader/fill/filler.h"
#include "reader/plan/position.h"
#include "reader/setup/outputs.h"
#include "reader/setup/sampling.h"
#include "shardread/options.h"

namespace shardpack {

// A reader's options, checked and with every default filled in. No stage sees all of them: each is given its
// own part, as a PlanSpec, FetchOptions or FillSpec.
struct ReaderSetup {
  static absl::StatusOr<ReaderSetup> Make(std::vector<SourceSpec> sources, const shardread::Options& options);

  // Checks a recipe against the sources and the other options.
  absl::StatusOr<FillSpec> FillSpecFor(const shardread::Recipe& recipe) const;
  // What keeps a recipe from being decoded on a GPU, if anything does.
  std::optional<std::string> KeptOnCpuBy(const shardread::Recipe& recipe) const;
  // `is_decoded_later` says that someone else decodes the raw samples, and wants their seek points.
  FetchOptions FetchOptionsFor(const FillSpec& fill, bool is_decoded_later = false) const;

  // Checks that a saved state belongs to these sources and options.
  absl::StatusOr<Position> Restore(std::string_view state) const;

  // The plan's sampling hash as it was when the datasets were `earlier`, unless an append has changed labels.
  uint64_t SamplingHash(const std::vector<DatasetIdentity>& earlier) const;

  shardread::Options options;  // Reader::SetRecipe does not change the recipe here.
  std::vector<SourceSpec> sources;
  LabelMap labels;
  OutputPlan outputs;
  Placement placement;
  PlanSpec plan;
  int threads = 1;
  DecoderPath decoder_path = DecoderPath::kLibjpeg;
  Log log;
  uint64_t bucket_fingerprint = 0;
  mutable std::shared_ptr<const ImageTable> images;  // Read when a recipe first pads.
};

}  // namespace shardpack
