#include "tools/cli/checkup.h"

#include <algorithm>

#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/dataset/sample_reads.h"
#include "common/format/objects.h"
#include "packer/job/class_skew.h"
#include "packer/job/edit/edit.h"
#include "tools/cli/census.h"

namespace shardpack::cli {
namespace {

// An image is tiny if its short side is below this, and below half that of the median image.
constexpr uint32_t kTinySide = 32;
// A longer caption is taken to hold more than white space, and so is not read.
constexpr uint64_t kLongestBlankCaption = 8;

// Which of a shard's samples lack the caption that the dataset has for others, in a field or in a column.
absl::StatusOr<std::vector<bool>> FindUncaptioned(StoredDataset& dataset, size_t shard) {
  const Manifest& manifest = dataset.manifest();
  const bool has_field = std::ranges::count(manifest.fields, "txt") > 0;
  const ColumnInfo* column = FindColumn(manifest.columns, "caption");
  const bool has_column = column != nullptr && column->type.kind == ValueKind::kText;
  std::vector<bool> lacks(manifest.shards[shard].samples, has_field || has_column);
  if (has_column) {
    ASSIGN_OR_RETURN(const Column captions, dataset.ReadColumn(shard, *column));
    for (size_t i = 0; i < lacks.size(); ++i)
      lacks[i] = captions.begin(i) == captions.end(i) || Trim(captions.text(captions.begin(i))).empty();
  }
  if (!has_field) return lacks;
  ASSIGN_OR_RETURN(const auto index, dataset.Index(shard));
  for (uint32_t i = 0; i < lacks.size(); ++i) {
    for (const Member& member : index->Members(i)) {
      if (index->fields()[member.field] != "txt" || member.bytes == 0 || !lacks[i]) continue;
      lacks[i] = member.bytes <= kLongestBlankCaption;
      if (!lacks[i]) continue;
      ASSIGN_OR_RETURN(const LoadedSample sample,
                       LoadSample(dataset, dataset.first_id(shard) + i, {.names = {{"txt"}}}, false));
      lacks[i] = Trim(sample.fields[0].data).empty();
    }
  }
  return lacks;
}

class Examination {
 public:
  absl::Status Examine(const Patient& patient, bool is_for_training) {
    StoredDataset& dataset = *patient.dataset;
    const std::vector<std::string>& classes = dataset.manifest().classes;
    std::vector<bool> is_used(classes.size()), is_trained(classes.size());
    RETURN_IF_ERROR(dataset.ForEachShard([&](size_t shard) -> absl::Status {
      ASSIGN_OR_RETURN(const std::vector<int32_t> labels, dataset.Labels(shard));
      ASSIGN_OR_RETURN(const std::vector<uint64_t> hashes, dataset.ContentHashes(shard));
      ASSIGN_OR_RETURN(const std::vector<ImageFacts> images, dataset.Images(shard));
      ASSIGN_OR_RETURN(const std::vector<bool> uncaptioned, FindUncaptioned(dataset, shard));
      Column sides({ValueKind::kText}, labels.size());
      if (const ColumnInfo* split = FindColumn(dataset.manifest().columns, kSplitColumn);
          split != nullptr && split->type == sides.type()) {
        ASSIGN_OR_RETURN(sides, dataset.ReadColumn(shard, *split));
      }
      const std::lock_guard lock(mutex_);
      for (size_t i = 0; i < labels.size(); ++i) {
        if (labels[i] == kRemoved) continue;
        const Specimen specimen{&patient, dataset.first_id(shard) + i, labels[i],
                                !is_for_training || (sides.has(i) && sides.text(i) != "train")};
        if (hashes[i] != 0) hashed_.emplace_back(hashes[i], specimen);
        if (uncaptioned[i]) found_.without_caption.push_back(specimen);
        const uint32_t side = std::min(images[i].width, images[i].height);
        if (side > 0) ++short_sides_[side];
        if (side > 0 && side < kTinySide) small_.emplace_back(side, specimen);
        if (labels[i] != kNoLabel) is_used[labels[i]] = true;
        if (labels[i] != kNoLabel && !specimen.is_held_out) is_trained[labels[i]] = true;
      }
      return absl::OkStatus();
    }));
    // The classes may be those of boxes, which the index does not list.
    const std::vector<std::string>& fields = dataset.manifest().fields;
    if (std::ranges::count(fields, kObjectsField) > 0 && std::ranges::count(is_used, true) == 0) {
      is_trained = is_used = std::vector<bool>(classes.size(), true);
    }
    for (size_t label = 0; label < classes.size(); ++label) {
      if (is_for_training && !is_trained[label]) found_.empty_classes.push_back(classes[label]);
      if (is_used[label]) used_.insert(classes[label]);
      all_classes_.push_back(classes[label]);
    }
    ASSIGN_OR_RETURN(const bool is_skewed, is_for_training ? IsSkewed(dataset) : false);
    if (is_skewed) found_.skewed.push_back(&patient);
    return absl::OkStatus();
  }

  Checkup Finish() && {
    const auto place = [](const Specimen& specimen) { return std::pair(specimen.patient, specimen.id); };
    std::ranges::sort(hashed_, {}, [&](const auto& entry) {
      return std::tuple(entry.first, !entry.second.is_held_out, place(entry.second));
    });
    for (size_t i = 1; i < hashed_.size(); ++i) {
      if (hashed_[i].first != hashed_[i - 1].first) continue;
      if (i == 1 || hashed_[i].first != hashed_[i - 2].first)
        found_.duplicates.push_back({hashed_[i - 1].second});
      found_.duplicates.back().push_back(hashed_[i].second);
    }
    const uint32_t median = short_sides_.empty() ? 0 : Spread(short_sides_)[1];
    for (const auto& [side, specimen] : small_) {
      if (2 * side < median) found_.tiny.push_back(specimen);
    }
    for (auto* list : {&found_.without_caption, &found_.tiny}) std::ranges::sort(*list, {}, place);
    for (const std::string& name : all_classes_) {
      if (used_.erase(name) > 0) found_.used_classes.push_back(name);
    }
    return std::move(found_);
  }

 private:
  std::mutex mutex_;
  Checkup found_;
  std::vector<std::pair<uint64_t, Specimen>> hashed_;
  std::vector<std::pair<uint32_t, Specimen>> small_;
  Histogram short_sides_;
  std::vector<std::string> all_classes_;
  std::set<std::string> used_;
};

}  // namespace

absl::StatusOr<Checkup> Checkup::Of(const std::vector<Patient>& patients) {
  Examination examination;
  const auto is_train = [](const Patient& patient) { return SplitHint(patient.split) == "train"; };
  const auto named = std::ranges::find_if(patients, is_train);
  const Patient* train = named != patients.end() ? &*named : patients.data();
  for (const Patient& patient : patients) RETURN_IF_ERROR(examination.Examine(patient, &patient == train));
  return std::move(examination).Finish();
}

bool Checkup::IsAcrossSplits(const Group& group) {
  return group.front().patient != group.back().patient ||
         group.front().is_held_out != group.back().is_held_out;
}

bool Checkup::HasSeveralLabels(const Group& group) {
  std::set<std::string_view> classes;
  for (const Specimen& specimen : group) {
    if (specimen.label != kNoLabel)
      classes.insert(specimen.patient->dataset->manifest().classes[specimen.label]);
  }
  return classes.size() > 1;
}

}  // namespace shardpack::cli
