#include "reader/setup/position.h"

#include "common/base/text.h"

namespace shardpack {
namespace {

absl::Status CheckFits(const SavedState& saved, const ReaderSetup& setup) {
  if (saved.datasets.size() != setup.sources.size()) {
    return Mismatch("the state was saved with %d datasets, and this reader has %d; give it the same ones",
                    saved.datasets.size(), setup.sources.size());
  }
  for (size_t i = 0; i < saved.datasets.size(); ++i) {
    const StoredDataset& dataset = *setup.sources[i].dataset;
    const uint64_t fingerprint = saved.datasets[i].fingerprint, shards = saved.datasets[i].shards;
    if (shards > dataset.manifest().shards.size() || dataset.manifest().Fingerprint(shards) != fingerprint) {
      return Mismatch(
          "the state is from another dataset (fingerprint %016x) than %s (%016x); open that one, or start "
          "afresh",
          fingerprint, dataset.storage().Describe(""), setup.identities[i].fingerprint);
    }
  }
  const auto differs = [](const char* name, const std::string& was, const std::string& is) {
    return Mismatch(
        "the state was saved with %s %s, and this reader has %s; set it as it was, or start afresh", name,
        was, is);
  };
  if (saved.seed != setup.order.seed)
    return differs("seed", std::to_string(saved.seed), std::to_string(setup.order.seed));
  if (saved.shuffle != setup.order.shuffle) {
    return differs("shuffle", saved.shuffle ? "on" : "off", setup.order.shuffle ? "on" : "off");
  }
  if (saved.last != LastName(setup.last))
    return differs("'last'", Printable(saved.last), LastName(setup.last));
  const bool has_grown = saved.datasets != setup.identities;
  if (saved.sampling != (has_grown ? setup.SamplingHash(saved.datasets) : setup.sampling_hash)) {
    return Mismatch(
        "the state was saved with other sampling (subset, weights, repeats, the labels of a mix, epoch "
        "length or shuffle window); set it as it was, or start afresh");
  }
  if (saved.stretches.empty() || saved.nodes > saved.stretches.front().partitions) {
    return Damaged("the saved state is damaged: it holds no valid position; use an earlier checkpoint");
  }
  return absl::OkStatus();
}

}  // namespace

Position Position::Start(const ReaderSetup& setup, uint64_t epoch) {
  Position position;
  position.state_ = {.datasets = setup.identities,
                     .seed = setup.order.seed,
                     .shuffle = setup.order.shuffle,
                     .last = LastName(setup.last),
                     .sampling = setup.sampling_hash,
                     .epoch = epoch,
                     .nodes = setup.order.nodes,
                     .stretches = {setup.stretch}};
  position.population_ = setup.population;
  position.Reschedule(setup.last).IgnoreError();  // It only fails for steps that were taken.
  return position;
}

absl::StatusOr<Position> Position::Restore(const ReaderSetup& setup, std::string_view state) {
  Position position;
  ASSIGN_OR_RETURN(position.state_, ParseState(state));
  RETURN_IF_ERROR(CheckFits(position.state_, setup));
  std::vector<Stretch>& stretches = position.state_.stretches;
  if (stretches.size() == 1 && stretches[0].steps == 0) return Start(setup, position.epoch());

  position.population_ = setup.population;
  if (position.state_.datasets != setup.identities) {
    std::vector<uint64_t> shard_counts;
    for (const DatasetIdentity& dataset : position.state_.datasets) shard_counts.push_back(dataset.shards);
    ASSIGN_OR_RETURN(Population earlier,
                     BuildPopulation(setup.sources, setup.options.epoch_samples, shard_counts));
    position.population_ = std::make_shared<const Population>(std::move(earlier));
  }
  // A stretch without a step has left no trace.
  if (stretches.back().steps == 0) stretches.pop_back();
  RETURN_IF_ERROR(position.Reschedule(setup.last));
  const bool same_layout = stretches.back().partitions == setup.stretch.partitions &&
                           stretches.back().batch_size == setup.stretch.batch_size;
  if (same_layout || position.finished()) return position;
  stretches.push_back(setup.stretch);
  RETURN_IF_ERROR(position.Reschedule(setup.last));
  return position;
}

EpochOrder Position::Order(const ReaderSetup& setup) const {
  OrderSettings settings = setup.order;
  settings.nodes = state_.nodes;
  return {*population_, settings, state_.epoch, state_.stretches.front()};
}

absl::Status Position::Reschedule(shardread::Last last) {
  ASSIGN_OR_RETURN(Schedule schedule, Schedule::Make(EpochSamples(*population_), state_.stretches, last));
  schedule_ = std::make_shared<const Schedule>(std::move(schedule));
  return absl::OkStatus();
}

}  // namespace shardpack
