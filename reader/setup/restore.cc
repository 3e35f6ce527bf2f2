// The part of ReaderSetup that restores a saved state.
#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "reader/setup/setup.h"

namespace shardpack {
namespace {

absl::Status CheckStateFits(const SavedState& saved, const ReaderSetup& setup) {
  if (saved.datasets.size() != setup.sources.size()) {
    return Mismatch("the state was saved with %d datasets, and this reader has %d; give it the same ones",
                    saved.datasets.size(), setup.sources.size());
  }
  for (size_t i = 0; i < saved.datasets.size(); ++i) {
    const StoredDataset& dataset = *setup.sources[i].dataset;
    const uint64_t fingerprint = saved.datasets[i].fingerprint, shards = saved.datasets[i].shards;
    if (shards > dataset.manifest().shards.size() ||
        dataset.manifest().PackedFingerprint(shards) != fingerprint) {
      return Mismatch(
          "the state is from another dataset (fingerprint %016x) than %s (%016x); open that one, or start "
          "afresh",
          fingerprint, dataset.storage().Describe(""), setup.plan.datasets[i].fingerprint);
    }
    if (const uint64_t classes = saved.datasets[i].classes;
        classes > dataset.manifest().classes.size() ||
        (!saved.sources.empty() &&
         saved.sources[i].class_names != HashClassNames(dataset.manifest(), classes))) {
      return Mismatch(
          "the state was saved with other class names than %s has, or with them in another order, so the "
          "labels would change their meaning; index it with the classes as they were, or start afresh",
          dataset.storage().Describe(""));
    }
  }
  const auto differs = [](const char* name, const std::string& was, const std::string& is) {
    return Mismatch(
        "the state was saved with %s %s, and this reader has %s; set it as it was, or start afresh", name,
        was, is);
  };
  if (saved.seed != setup.plan.order.seed)
    return differs("seed", std::to_string(saved.seed), std::to_string(setup.plan.order.seed));
  if (saved.shuffle != setup.plan.order.shuffle) {
    return differs("shuffle", saved.shuffle ? "on" : "off", setup.plan.order.shuffle ? "on" : "off");
  }
  if (saved.last != LastName(setup.plan.last))
    return differs("'last'", Printable(saved.last), LastName(setup.plan.last));
  const bool has_grown = saved.datasets != setup.plan.datasets;
  if (saved.sampling != (has_grown ? setup.SamplingHash(saved.datasets) : setup.plan.sampling_hash)) {
    return Mismatch(
        "the state was saved with other sampling (subset, filter, weights, repeats, the labels of a mix, "
        "epoch length, shuffle window or buckets); set it as it was, or start afresh");
  }
  if (saved.stretches.empty() || saved.stretches.front().partitions % saved.nodes != 0) {
    return Damaged("the saved state is damaged: it holds no valid position; use an earlier checkpoint");
  }
  return absl::OkStatus();
}

// Says how the samples that a source selects differ from those of the saved epoch, if they do.
std::optional<std::string> FindChangedSelection(const SavedState& saved,
                                                const std::vector<SourceSpec>& sources,
                                                const Population& population) {
  for (size_t i = 0; i < sources.size(); ++i) {
    const SourceSpec& source = sources[i];
    const auto shards = std::span(source.dataset->manifest().shards).first(saved.datasets[i].shards);
    const bool has_removed = std::ranges::any_of(shards, &ShardInfo::removed);
    const bool uses_new_labels =
        (source.subset.classes || source.weighs_classes() || !source.subset.where.empty()) &&
        std::ranges::any_of(shards, &ShardInfo::is_rewritten);
    // A state of release 1.0 is older than any correction.
    if (saved.sources.empty() ? !has_removed && !uses_new_labels
                              : saved.sources[i].members == HashMembers(population[i]))
      continue;
    std::vector<std::string> causes;
    if (has_removed) causes.emplace_back("samples were removed");
    if (uses_new_labels) causes.emplace_back("samples were relabelled");
    if (!source.subset.where.empty() || !source.share_column().empty())
      causes.emplace_back("a column was changed");
    return absl::StrFormat("the selection from %s has changed since the state was saved (%s)",
                           source.dataset->storage().Describe(""), absl::StrJoin(causes, ", or "));
  }
  return std::nullopt;
}

bool EndsItsEpoch(const SavedState& saved, shardread::Last last) {
  if (saved.steps > 0) return saved.steps == saved.stretches.back().steps;
  const absl::StatusOr<Schedule> schedule = Schedule::Make(saved.samples, saved.stretches, last);
  return saved.samples > 0 && schedule.ok() && schedule->steps() == saved.stretches.back().steps;
}

}  // namespace

absl::StatusOr<Position> ReaderSetup::Restore(std::string_view state) const {
  ASSIGN_OR_RETURN(SavedState saved, ParseState(state));
  RETURN_IF_ERROR(CheckStateFits(saved, *this));
  if (saved.stretches.size() == 1 && saved.stretches[0].steps == 0) return Position::Start(plan, saved.epoch);

  // An epoch is finished as it began: in its own order, and without shards that were appended since.
  PlanSpec then = plan;
  if (saved.datasets != plan.datasets || saved.order != plan.order.version) {
    std::vector<uint64_t> shard_counts;
    for (const DatasetIdentity& dataset : saved.datasets) shard_counts.push_back(dataset.shards);
    ASSIGN_OR_RETURN(Population earlier, BuildPopulation(
                                             sources, options.epoch_samples, saved.order,
                                             [](const std::string&) {}, shard_counts));
    then.population = std::make_shared<const Population>(std::move(earlier));
  }
  const std::optional<std::string> change = FindChangedSelection(saved, sources, *then.population);
  if (!change) return Position::Resume(then, std::move(saved));
  if (!EndsItsEpoch(saved, plan.last)) {
    return Mismatch(
        "%s, so epoch %d cannot be finished as it began; go on without the state, from the start of that "
        "epoch or the next",
        *change, saved.epoch);
  }
  log(*change + "; its epoch is over, and the next one has the new selection");
  return Position::End(plan, saved.epoch);
}

}  // namespace shardpack
