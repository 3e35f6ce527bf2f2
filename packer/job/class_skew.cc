#include "packer/job/class_skew.h"

#include <cmath>
#include <unordered_map>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/dataset/stored_dataset.h"

namespace shardpack {
namespace {

// On the scale of chi-square over the samples, where a group of shards with classes of its own adds 1.
constexpr double kWorthAWarning = 0.25;
constexpr double kDeviationsBeyondChance = 4;

}  // namespace

// Pearson's test of the table of shards by classes.
absl::StatusOr<bool> IsSkewed(StoredDataset& dataset) {
  struct Class {
    double samples = 0, squares = 0;
  };
  std::unordered_map<int32_t, Class> classes;
  double samples = 0, shards = 0;
  for (size_t shard = 0; shard < dataset.manifest().shards.size(); ++shard) {
    ASSIGN_OR_RETURN(std::vector<int32_t> labels, dataset.Labels(shard));
    std::erase_if(labels, [](int32_t label) { return label < 0; });
    std::unordered_map<int32_t, double> counts;
    for (const int32_t label : labels) ++counts[label];
    for (const auto& [label, count] : counts) {
      classes[label].samples += count;
      classes[label].squares += count * count / labels.size();
    }
    samples += labels.size();
    shards += !labels.empty();
  }
  if (shards < 2 || classes.size() < 2) return false;
  double chi_square = -samples;
  for (const auto& [label, sums] : classes) chi_square += samples * sums.squares / sums.samples;
  const double freedom = (shards - 1) * (classes.size() - 1);
  const double excess = chi_square - freedom * samples / (samples - 1);
  return excess > kWorthAWarning * samples && excess > kDeviationsBeyondChance * std::sqrt(2 * freedom);
}

std::string ReshuffleCommand(std::string_view folder) {
  const std::string own = WithoutEndSlashes(folder);
  return Printable("shardpack build " + ShellWord(own) + " " +
                   ShellWord(BaseName(own).starts_with('.') ? own + "/../shuffled" : own + "-shuffled"));
}

void WarnOfClassSkew(const std::string& folder, const Log& log) {
  const auto dataset = StoredDataset::Open(folder, {.log = log});
  const absl::StatusOr<bool> skewed = dataset.ok() ? IsSkewed(**dataset) : dataset.status();
  if (!skewed.ok()) return log("warning: " + Message(skewed.status()));
  if (!*skewed) return;
  log(
      absl::StrFormat("warning: the shards of %s are skewed by class, and so will the batches be; before "
                      "training on it, shuffle all of it into a new dataset: %s",
                      Printable(folder), ReshuffleCommand(folder)));
}

}  // namespace shardpack
