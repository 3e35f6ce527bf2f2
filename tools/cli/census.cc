#include "tools/cli/census.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "absl/strings/str_join.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/codec/codec.h"
#include "common/format/objects.h"

namespace shardpack::cli {
namespace {

constexpr size_t kClassesShownAtEachEnd = 10;

const char* NameOf(uint32_t format) { return FormatName(static_cast<ImageFormat>(format)); }

}  // namespace

std::array<uint32_t, 3> Spread(const Histogram& histogram) {
  uint64_t total = 0;
  for (const auto& entry : histogram) total += entry.second;
  auto median = histogram.begin();
  for (uint64_t seen = median->second; 2 * seen < total; seen += median->second) ++median;
  return {histogram.begin()->first, median->first, histogram.rbegin()->first};
}

absl::StatusOr<Census> Census::Take(StoredDataset& dataset, const SubsetSpec& subset) {
  Census census;
  census.has_boxes_ = std::ranges::count(dataset.manifest().fields, kObjectsField) > 0;
  census.class_counts_.resize(dataset.manifest().classes.size());
  ASSIGN_OR_RETURN(const SampleTable selected, SelectSubset(dataset, subset));
  uint64_t count = 0;
  std::mutex mutex;
  RETURN_IF_ERROR(dataset.ForEachShard([&](size_t shard) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<int32_t> labels, dataset.Labels(shard));
    ASSIGN_OR_RETURN(const std::vector<ImageFacts> images, dataset.Images(shard));
    const std::lock_guard lock(mutex);
    count += selected[shard].size();
    for (const uint32_t sample : selected[shard]) {
      ++(labels[sample] == kNoLabel ? census.unlabelled_ : census.class_counts_[labels[sample]]);
      const ImageFacts& image = images[sample];
      if (image.format == 0) continue;
      ++census.formats_[image.format];
      ++census.widths_[image.width];
      ++census.heights_[image.height];
      census.rotated_ += image.orientation > 1;
    }
    return absl::OkStatus();
  }));
  ASSIGN_OR_RETURN(census.fast_path_, FastPath::Survey(dataset, selected));
  if (subset.narrows()) census.selected_ = count;
  for (const ColumnInfo& column : dataset.manifest().columns) {
    ASSIGN_OR_RETURN(census.columns_.emplace_back(), ColumnSummary::Take(dataset, column, selected));
  }
  return census;
}

std::string Census::Text(const std::vector<std::string>& classes, bool every_class) const {
  std::string text;
  if (selected_)
    text = "selected: " + Quantity(*selected_, "sample") + ", whose images and classes are counted here\n";
  if (!formats_.empty()) {
    const auto widths = Spread(widths_), heights = Spread(heights_);
    absl::StrAppendFormat(&text, "formats: %s\nwidths: %d to %d, median %d\nheights: %d to %d, median %d\n",
                          absl::StrJoin(formats_, ", ",
                                        [](std::string* out, const auto& entry) {
                                          absl::StrAppendFormat(out, "%s %s", FormatCount(entry.second),
                                                                NameOf(entry.first));
                                        }),
                          widths[0], widths[2], widths[1], heights[0], heights[2], heights[1]);
  }
  text += fast_path_.Text();
  if (rotated_ > 0)
    absl::StrAppendFormat(&text, "EXIF rotation: %s, shown as stored unless the recipe applies it\n",
                          Quantity(rotated_, "image"));
  const bool only_boxes_have_labels =
      has_boxes_ && std::ranges::count(class_counts_, 0) == std::ssize(classes);
  if (only_boxes_have_labels) {
    text += "labels: on the boxes, which are not counted here; --json lists their classes\n";
  } else if (unlabelled_ > 0) {
    absl::StrAppendFormat(&text, "without a label: %s\n", Quantity(unlabelled_, "sample"));
  }
  if (!columns_.empty())
    absl::StrAppendFormat(&text, "\n%-24s %-12s %12s  %s\n", "column", "type", "nulls", "values");
  for (const ColumnSummary& column : columns_) text += column.Line();
  if (classes.empty() || only_boxes_have_labels) return text;

  std::vector<size_t> labels(classes.size());
  std::iota(labels.begin(), labels.end(), 0);
  const bool shortened = !every_class && labels.size() > 3 * kClassesShownAtEachEnd;
  if (shortened) {
    std::stable_sort(labels.begin(), labels.end(),
                     [&](size_t a, size_t b) { return class_counts_[a] > class_counts_[b]; });
    labels.erase(labels.begin() + kClassesShownAtEachEnd, labels.end() - kClassesShownAtEachEnd);
  }
  absl::StrAppendFormat(&text, "\n%6s %12s  %s\n", "label", "samples", "class");
  for (size_t i = 0; i < labels.size(); ++i) {
    if (shortened && i == kClassesShownAtEachEnd) {
      absl::StrAppendFormat(&text,
                            "   ... %s more between the largest and the smallest; --all-classes lists all\n",
                            FormatCount(classes.size() - labels.size()));
    }
    absl::StrAppendFormat(&text, "%6d %12s  %s\n", labels[i], FormatCount(class_counts_[labels[i]]),
                          Printable(classes[labels[i]]));
  }
  return text;
}

void Census::AddTo(JsonObject& json) const {
  JsonObject formats;
  for (const auto& [format, count] : formats_) formats.emplace_back(NameOf(format), count);
  json.insert(json.end(), {{"class_counts", class_counts_},
                           {"unlabelled", unlabelled_},
                           {"exif_rotated", rotated_},
                           {"formats", formats},
                           {"fast_path", fast_path_.Json()}});
  std::vector<JsonObject> columns;
  columns.reserve(columns_.size());
  for (const ColumnSummary& column : columns_) columns.push_back(column.Json());
  json.emplace_back("columns", columns);
  if (selected_) json.emplace_back("selected", *selected_);
  for (const auto& [name, histogram] : {std::pair("width", &widths_), {"height", &heights_}}) {
    if (histogram->empty()) continue;
    const auto [least, median, most] = Spread(*histogram);
    json.emplace_back(name, JsonObject{{"min", least}, {"median", median}, {"max", most}});
  }
}

}  // namespace shardpack::cli
