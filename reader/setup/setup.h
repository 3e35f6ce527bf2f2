#pragma once

#include <memory>
#include <vector>

#include "common/base/log.h"
#include "common/format/state.h"
#include "common/image/seek/decoder_path.h"
#include "reader/setup/launcher.h"
#include "reader/setup/sampling.h"
#include "shardread/options.h"

namespace shardpack {

// A reader's options, checked and with every default filled in. It never changes.
struct ReaderSetup {
  static absl::StatusOr<ReaderSetup> Make(std::vector<SourceSpec> sources, const shardread::Options& options);

  bool decodes() const { return options.recipe.kind != shardread::Recipe::Kind::kNone; }
  uint32_t own_partitions() const { return stretch.partitions / placement.world_size; }
  uint32_t first_partition() const { return placement.rank * own_partitions(); }
  uint64_t steps() const;  // Of a whole epoch.

  shardread::Options options;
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
  SeekUse seek_points = SeekUse::kNever;
  Log log;
};

}  // namespace shardpack
