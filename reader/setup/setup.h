#pragma once

#include <memory>
#include <vector>

#include "common/base/launcher.h"
#include "common/base/log.h"
#include "common/codec/seek_points/decoder_path.h"
#include "common/format/state.h"
#include "reader/recipe/checked_recipe.h"
#include "reader/setup/sampling.h"
#include "shardread/options.h"

namespace shardpack {

// A reader's options, checked and with every default filled in. Only the recipe ever changes.
struct ReaderSetup {
  static absl::StatusOr<ReaderSetup> Make(std::vector<SourceSpec> sources, const shardread::Options& options);

  absl::StatusOr<CheckedRecipe> Check(const shardread::Recipe& wanted) const;

  // What `sampling_hash` would have been when the datasets were `earlier`, if no label has moved since.
  uint64_t SamplingHash(const std::vector<DatasetIdentity>& earlier) const;

  // Only a clip's first frame has any, which is not worth a request.
  SeekPointUse seek_points() const {
    return recipe.decodes() && !recipe.clip ? decoder_path : SeekPointUse::kNever;
  }
  uint32_t own_partitions() const { return stretch.partitions / placement.world_size; }
  uint32_t first_partition() const { return placement.rank * own_partitions(); }
  uint64_t steps() const;  // Of a whole epoch.

  shardread::Options options;  // Its recipe is only the first.
  CheckedRecipe recipe;
  std::vector<SourceSpec> sources;
  std::vector<DatasetIdentity> identities;
  std::shared_ptr<const Population> population;
  LabelMap labels;
  OrderSettings order;
  shardread::Last last = shardread::Last::kExact;
  uint64_t sampling_hash = 0;  // See SavedState::sampling.
  Stretch stretch;             // With no step taken.
  Placement placement;
  int threads = 1;
  SeekPointUse decoder_path = SeekPointUse::kNever;
  Log log;
};

}  // namespace shardpack
