#include "tools/cli/fast_path.h"

#include <cmath>
#include <mutex>

#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/units.h"
#include "common/codec/codec.h"
#include "common/codec/seek_points/recorder.h"
#include "common/dataset/sample_reads.h"

namespace shardpack::cli {
namespace {

constexpr size_t kJpegsExamined = 64;

std::string WhyNoSeekPoints(StoredDataset& dataset, uint64_t id) {
  const absl::StatusOr<LoadedSample> sample =
      LoadSample(dataset, id, {.use = FieldChoice::Use::kMainImage}, /*salvage=*/true);
  if (!sample.ok() || sample->fields.empty() || !ImageDecoder().Open(sample->fields[0].data).ok())
    return "JPEGs that cannot be read; run 'shardpack verify'";
  const std::string_view file = sample->fields[0].data;
  Obstacle obstacle = Obstacle::kIrregular;
  const std::optional<std::string> record = BaselineJpeg::Parse(file, &obstacle)
                                                ? std::make_unique<SeekPointRecorder>()->Record(file)
                                                : std::nullopt;
  if (record && !record->empty())
    return "JPEGs that would get seek points if they were packed again, with the full check";
  if (record || obstacle == Obstacle::kTiny) return "JPEGs too small to gain from seek points";
  if (obstacle == Obstacle::kCoding)
    return "progressive JPEGs or the like, which 'shardpack build --optimize-jpeg' rewrites";
  return obstacle == Obstacle::kColours ? "JPEGs in CMYK or RGB" : "irregular JPEGs";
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
      ++survey.images_;
      if (format != ImageFormat::kJpeg) {
        ++survey.others_[std::string(FormatName(format)) + " images, since only JPEGs have seek points"];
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
  RETURN_IF_ERROR(ParallelFor(examined.size(), kIndexReadsAtOnce, [&](size_t i) {
    const std::string cause = WhyNoSeekPoints(dataset, std::next(examined.begin(), i)->second);
    const std::lock_guard lock(mutex);
    ++causes[cause];
    return absl::OkStatus();
  }));
  for (const auto& [cause, count] : causes)
    survey.others_[cause] = std::llround(1.0 * slow_jpegs * count / examined.size());
  survey.is_estimate_ = slow_jpegs > examined.size();
  return survey;
}

std::string FastPath::Text() const {
  if (images_ == 0) return "";
  std::string text =
      absl::StrFormat("fast path: %.1f%% of the images have seek points%s\n",
                      std::floor(1000.0 * fast_ / images_) / 10, others_.empty() ? "" : "; the others are:");
  for (const auto& [cause, count] : others_)
    absl::StrAppendFormat(&text, "  %s %s\n", FormatCount(count), cause);
  if (is_estimate_)
    absl::StrAppendFormat(&text, "  (the JPEGs' causes are estimated from %d of them)\n", kJpegsExamined);
  return text;
}

JsonObject FastPath::Json() const {
  JsonObject others;
  for (const auto& [cause, count] : others_) others.emplace_back(cause, count);
  return {{"images", fast_}, {"others", others}};
}

}  // namespace shardpack::cli
