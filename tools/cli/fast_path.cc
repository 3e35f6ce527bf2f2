#include "tools/cli/fast_path.h"

#include <cmath>
#include <mutex>

#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/units.h"
#include "common/codec/codec.h"
#include "common/codec/jpeg_rewrite.h"
#include "common/codec/seek_points/recorder.h"
#include "common/dataset/sample_reads.h"

namespace shardpack::cli {
namespace {

constexpr size_t kJpegsExamined = 64, kJpegsAtOnce = 4;

std::string_view Explain(std::string_view key) {
  constexpr std::pair<std::string_view, std::string_view> kCauses[] = {
      {"unreadable", "JPEG that cannot be read; run 'shardpack verify'"},
      {"not_recorded", "JPEG that could have them; 'shardpack index DATASET -o DATASET' adds them"},
      {"small", "JPEG too small to gain from them"},
      {"progressive", "progressive JPEG or the like, which 'shardpack build --optimize-jpeg' rewrites"},
      {"colours", "JPEG in CMYK or RGB"},
      {"irregular", "irregular JPEG"}};
  const auto* found = std::ranges::find(kCauses, key, &std::pair<std::string_view, std::string_view>::first);
  return found == std::end(kCauses) ? key : found->second;
}

std::string WhyNoSeekPoints(StoredDataset& dataset, uint64_t id) {
  const absl::StatusOr<LoadedSample> sample =
      LoadSample(dataset, id, {.use = FieldChoice::Use::kMainImage}, /*salvage=*/true);
  if (!sample.ok() || sample->fields.empty() || !ImageDecoder().Open(sample->fields[0].data).ok())
    return "unreadable";
  const std::string_view file = sample->fields[0].data;
  Obstacle obstacle = Obstacle::kIrregular;
  const std::optional<std::string> record = BaselineJpeg::Parse(file, &obstacle)
                                                ? std::make_unique<SeekPointRecorder>()->Record(file)
                                                : std::nullopt;
  if (record && !record->empty()) return "not_recorded";
  if (record || obstacle == Obstacle::kTiny) return "small";
  return obstacle == Obstacle::kColours ? "colours" : RewriteAsSequential(file) ? "progressive" : "irregular";
}

}  // namespace

absl::StatusOr<FastPath> FastPath::Survey(StoredDataset& dataset, const SampleTable& selected) {
  FastPath survey;
  uint64_t slow_jpegs = 0;
  std::map<uint64_t, uint64_t> examined;  // The ids with the lowest hashes, which are a fair sample.
  std::mutex mutex;
  RETURN_IF_ERROR(dataset.ForEachShard([&](size_t shard) -> absl::Status {
    ASSIGN_OR_RETURN(const std::vector<ImageFacts> images, dataset.Images(shard));
    ASSIGN_OR_RETURN(const auto index, dataset.Index(shard));
    const std::lock_guard lock(mutex);
    for (const uint32_t sample : selected[shard]) {
      if (images[sample].format == 0) continue;
      const auto format = static_cast<ImageFormat>(images[sample].format);
      ++survey.all_;
      if (format != ImageFormat::kJpeg) {
        ++survey.others_[FormatName(format)];
      } else if (index->has_seek_points() && index->SeekRecord(sample).bytes > 0) {
        ++survey.fast_;
      } else {
        ++slow_jpegs;
        const uint64_t id = dataset.first_id(shard) + sample;
        examined.emplace(Hash("", id), id);
        if (examined.size() > kJpegsExamined) examined.erase(std::prev(examined.end()));
      }
    }
    return absl::OkStatus();
  }));
  std::map<std::string, uint64_t> causes;
  RETURN_IF_ERROR(ParallelFor(examined.size(), kJpegsAtOnce, [&](size_t i) {
    const std::string cause = WhyNoSeekPoints(dataset, std::next(examined.begin(), i)->second);
    const std::lock_guard lock(mutex);
    ++causes[cause];
    return absl::OkStatus();
  }));
  for (const auto& [cause, count] : causes)
    survey.others_[cause] = std::llround(1.0 * slow_jpegs * count / examined.size());
  survey.is_estimate_ = slow_jpegs > examined.size();
  const auto is_jpeg = [](std::string_view field) { return field.ends_with("jpg"); };
  survey.has_several_jpegs_ = std::ranges::count_if(dataset.manifest().fields, is_jpeg) > 1;
  return survey;
}

std::string FastPath::Text() const {
  if (all_ == 0) return "";
  std::string text = absl::StrFormat("fast path: %.1f%% of the samples have seek points%s\n",
                                     std::floor(1000.0 * fast_ / all_) / 10,
                                     others_.empty() ? "" : ", which only JPEGs can; the others are:");
  for (const auto& [cause, count] : others_)
    absl::StrAppendFormat(&text, "  %s: %s\n", Explain(cause), FormatCount(count));
  if (has_several_jpegs_) text += "  (a sample counts if any of its JPEGs has them)\n";
  if (is_estimate_)
    absl::StrAppendFormat(&text, "  (the JPEGs' causes are estimated from %d of them)\n", kJpegsExamined);
  return text;
}

JsonObject FastPath::Json() const {
  JsonObject others;
  for (const auto& [cause, count] : others_) others.emplace_back(cause, count);
  return {{"samples", fast_}, {"others", others}};
}

}  // namespace shardpack::cli
