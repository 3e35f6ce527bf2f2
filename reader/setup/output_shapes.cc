#include "reader/setup/output_shapes.h"

#include <algorithm>
#include <mutex>
#include <set>

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/npy.h"

namespace shardpack {
namespace {

constexpr int64_t kMaxMultiHotValues = 1 << 20;
constexpr size_t kSurveyedSamples = 256, kSurveyedArrays = 3;

// Of several that are equally usual, the earliest.
template <typename T>
const T& MostUsual(const std::vector<T>& values) {
  return *std::ranges::max_element(values, {},
                                   [&](const T& value) { return std::ranges::count(values, value); });
}

// Calls `visit` with each shard and its selected samples, until that returns true.
template <typename Visit>
absl::Status SurveyShards(const SampledSources& sampled, const Visit& visit) {
  for (size_t source = 0; source < sampled.sources.size(); ++source) {
    const SourcePopulation& population = sampled.population[source];
    for (size_t shard = 0; shard < population.members.size(); ++shard) {
      std::vector<uint32_t> samples(population.members[shard]);
      if (samples.empty()) continue;
      for (size_t member = 0; member < samples.size(); ++member)
        samples[member] = population.SampleAt(shard, member);
      ASSIGN_OR_RETURN(const bool enough, visit(*sampled.sources[source].dataset, shard, samples));
      if (enough) return absl::OkStatus();
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::set<Scalar>> DistinctValues(std::span<const SourceSpec> sources,
                                                const CheckedOutput& output) {
  std::set<Scalar> all;
  std::mutex mutex;
  for (const SourceSpec& source : sources) {
    RETURN_IF_ERROR(source.dataset->ForEachShard([&](size_t shard) -> absl::Status {
      ASSIGN_OR_RETURN(const auto column, source.dataset->KeptColumn(shard, output.from[0], {}));
      std::set<Scalar> own;
      for (size_t row = 0; row < column->size(); ++row) {
        for (const Scalar& value : column->At(row).values) {
          for (Scalar& part : output.PartsOf(value)) own.insert(std::move(part));
        }
      }
      const std::lock_guard lock(mutex);
      all.merge(own);
      if (std::ssize(all) <= kMaxMultiHotValues) return absl::OkStatus();
      return InvalidArgument("the column has over %s different values; choose another",
                             FormatCount(kMaxMultiHotValues));
    }));
  }
  return all;
}

void WarnOfJoinedTags(const std::set<Scalar>& found, const CheckedOutput& output, const Log& log) {
  for (const Scalar& value : found) {
    const std::string text = Cell::Of(value).Text();
    if (text.find_first_of(" ,;|") == text.npos) continue;
    return log(absl::StrFormat(
        "warning: the output '%s' takes '%s' as one value; give it `separators` if that is several",
        Printable(output.name), Printable(text.substr(0, 100))));
  }
}

}  // namespace

absl::Status LearnArrayShape(const SampledSources& sampled, CheckedOutput& output) {
  const OutputSource& source = output.sources[0];
  const FieldChoice choice{.names = source.fields};
  std::vector<std::pair<ElementType, std::vector<int64_t>>> kinds;
  absl::Status fault;
  const auto survey = [&](StoredDataset& dataset, size_t shard,
                          std::span<const uint32_t> samples) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const auto index, dataset.Index(shard));
    const MemberChooser chooser(*index, choice);
    std::vector<uint64_t> ids, sizes;
    for (size_t i = 0; i < samples.size() && ids.size() < kSurveyedSamples; ++i) {
      const std::vector<Member> members = chooser.Choose(samples[i], {}).members;
      if (members.empty()) continue;
      ids.push_back(dataset.first_id(shard) + samples[i]);
      sizes.push_back(members[0].bytes);
    }
    const uint64_t usual = sizes.empty() ? 0 : MostUsual(sizes);
    for (size_t i = 0; i < ids.size() && kinds.size() < kSurveyedArrays; ++i) {
      if (sizes[i] != usual) continue;
      const absl::StatusOr<LoadedSample> sample = LoadSample(dataset, ids[i], choice, /*salvage=*/true);
      if (!sample.ok() && !IsBadSample(sample.status())) return sample.status();
      const absl::StatusOr<NpyArray> array =
          sample.ok() ? NpyArray::Parse(sample->fields[0].data) : sample.status();
      if (array.ok()) kinds.emplace_back(*ElementTypeOf(array->kind, array->element_bytes), array->shape);
      fault.Update(array.status());
    }
    return kinds.size() == kSurveyedArrays || (kinds.empty() && !fault.ok());
  };
  RETURN_IF_ERROR(SurveyShards(sampled, survey));
  if (kinds.empty()) {
    return InvalidArgument("the field '%s' gives no array, since %s; pack the files that numpy.save writes",
                           Printable(source.name), fault.ok() ? "no selected sample has it" : Message(fault));
  }
  std::tie(output.type, output.shape) = MostUsual(kinds);
  return absl::OkStatus();
}

absl::Status LearnListLength(const SampledSources& sampled, CheckedOutput& output) {
  std::vector<int64_t> lengths;
  const auto survey = [&](StoredDataset& dataset, size_t shard,
                          std::span<const uint32_t> samples) -> absl::StatusOr<bool> {
    ASSIGN_OR_RETURN(const auto column, dataset.KeptColumn(shard, output.from[0], {}));
    for (size_t i = 0; i < samples.size() && lengths.size() < kSurveyedSamples; ++i) {
      if (column->has(samples[i])) lengths.push_back(column->end(samples[i]) - column->begin(samples[i]));
    }
    return lengths.size() == kSurveyedSamples;
  };
  RETURN_IF_ERROR(SurveyShards(sampled, survey));
  if (lengths.empty()) return InvalidArgument("no selected sample has a list in the column; choose another");
  output.shape = {MostUsual(lengths)};
  return absl::OkStatus();
}

absl::Status LearnValues(std::span<const SourceSpec> sources, ColumnType type, const Log& log,
                         CheckedOutput& output) {
  ASSIGN_OR_RETURN(const std::set<Scalar> found, DistinctValues(sources, output));
  if (found.empty()) return InvalidArgument("the column holds no value; choose another");
  std::vector<std::string>& values = output.values;
  if (values.empty() && type.kind == ValueKind::kFloat)
    return InvalidArgument("the column holds measurements; ask for it as a column, or give the values");
  if (type.kind == ValueKind::kText && !type.is_list && output.separators.empty())
    WarnOfJoinedTags(found, output, log);
  if (values.empty() && type.kind == ValueKind::kInteger) {
    // Small whole numbers are positions already, even if one of them never occurs.
    const auto *least = std::get_if<int64_t>(&*found.begin()), *most = std::get_if<int64_t>(&*found.rbegin());
    const bool are_positions =
        least != nullptr && most != nullptr && *least >= 0 && *most < kMaxMultiHotValues;
    for (int64_t value = 0; are_positions && value <= *most; ++value) values.push_back(std::to_string(value));
  }
  if (values.empty()) {
    for (const Scalar& value : found) values.push_back(Cell::Of(value).Text());
  }
  for (const std::string& value : values) {
    if (!output.positions.try_emplace(value, output.positions.size()).second)
      return InvalidArgument("the value '%s' comes twice; give each once", Printable(value));
  }
  const auto is_left_out = [&](const Scalar& value) {
    return !output.positions.contains(Cell::Of(value).Text());
  };
  if (const auto left_out = std::ranges::count_if(found, is_left_out); left_out > 0) {
    const std::string example = Printable(Cell::Of(*std::ranges::find_if(found, is_left_out)).Text());
    if (left_out == std::ssize(found))
      return InvalidArgument("the column has none of the values, but others such as '%s'; give those",
                             example);
    log(absl::StrFormat("the output '%s' leaves out %d of its column's %d values, such as '%s'",
                        Printable(output.name), left_out, found.size(), example));
  }
  output.type = ElementType::kFloat32;
  output.shape = {std::ssize(values)};
  return absl::OkStatus();
}

}  // namespace shardpack
