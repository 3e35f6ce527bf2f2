#include "common/format/state.h"

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/format/json_fields.h"
#include "common/format/manifest.h"

namespace shardpack {
namespace {

constexpr size_t kMaxStateBytes = 1 << 20;

// Everything up to the checksum, which covers it.
std::string Body(const SavedState& state) {
  std::string datasets, stretches;
  for (const DatasetIdentity& dataset : state.datasets) {
    absl::StrAppendFormat(&datasets, R"(%s{"fingerprint":"%016x","shards":%d,"classes":%d})",
                          datasets.empty() ? "" : ",", dataset.fingerprint, dataset.shards, dataset.classes);
  }
  for (const Stretch& stretch : state.stretches) {
    absl::StrAppendFormat(&stretches, "%s[%d,%d,%d]", stretches.empty() ? "" : ",", stretch.partitions,
                          stretch.batch_size, stretch.steps);
  }
  return absl::StrFormat(
      R"({"format":"shardpack-state","version":%d,"datasets":[%s],"seed":"%016x","shuffle":%s,)"
      R"("last":%s,"sampling":"%016x","epoch":%d,"nodes":%d,"stretches":[%s],)",
      state.order, datasets, state.seed, state.shuffle ? "true" : "false", JsonString(state.last),
      state.sampling, state.epoch, state.nodes, stretches);
}

// Everything up to the full checksum. Release 1.0 ignores what follows the first one.
std::string FullBody(const SavedState& state) {
  const std::string body = Body(state);
  std::string sources;
  for (const SourceIdentity& source : state.sources) {
    absl::StrAppendFormat(&sources, R"(%s{"class_names":"%016x","members":"%016x"})",
                          sources.empty() ? "" : ",", source.class_names, source.members);
  }
  return absl::StrFormat(R"(%s"checksum":"%016x","sources":[%s],"samples":%d,%s)", body, Hash(body), sources,
                         state.samples,
                         state.steps > 0 ? absl::StrFormat(R"("steps":%d,)", state.steps) : "");
}

absl::StatusOr<Stretch> ParseStretch(const Json& json) {
  const auto within = [&](size_t i, uint64_t least, uint64_t most) {
    return json[i].is_number_unsigned() && json[i].get<uint64_t>() >= least &&
           json[i].get<uint64_t>() <= most;
  };
  if (!json.is_array() || json.size() != 3 || !within(0, 1, kMaxPartitions) || !within(1, 1, kMaxBatchSize) ||
      !within(2, 0, INT64_MAX)) {
    return Damaged("its key \"stretches\" is invalid");
  }
  return Stretch{json[0].get<uint32_t>(), json[1].get<uint32_t>(), json[2].get<uint64_t>()};
}

absl::StatusOr<SavedState> ParseStateFields(std::string_view text) {
  if (text.empty()) return Damaged("it is empty");
  if (text.size() > kMaxStateBytes) return Damaged("it is far too large");
  ASSIGN_OR_RETURN(const Json json, ParseJsonObject(text));
  JsonFields fields(json);
  if (fields.Text("format") != "shardpack-state") return Damaged("it is not a reader's state");
  const uint64_t version = fields.Count("version");
  if (fields.status().ok() && (version == 0 || version > kNewestOrder)) {
    return Unsupported(
        "the saved state has version %d and this shardpack reads versions 1 to %d; upgrade shardpack",
        version, kNewestOrder);
  }
  SavedState state{.seed = fields.Hex("seed"),
                   .shuffle = fields.Flag("shuffle"),
                   .last = fields.Text("last"),
                   .sampling = fields.Hex("sampling"),
                   .epoch = fields.Count("epoch", INT64_MAX),
                   .nodes = static_cast<uint32_t>(fields.Count("nodes", kMaxPartitions)),
                   .order = static_cast<uint32_t>(version)};
  for (const Json& entry : fields.List("datasets")) {
    JsonFields dataset(entry);
    state.datasets.push_back({dataset.Hex("fingerprint"), dataset.Count("shards"), dataset.Count("classes")});
    RETURN_IF_ERROR(dataset.status());
  }
  for (const Json& entry : fields.List("stretches")) {
    ASSIGN_OR_RETURN(const Stretch stretch, ParseStretch(entry));
    state.stretches.push_back(stretch);
  }
  bool sound = fields.Hex("checksum") == Hash(Body(state)) && state.nodes != 0;
  if (fields.Has("sources") || fields.Has("full_checksum")) {
    for (const Json& entry : fields.List("sources")) {
      JsonFields source(entry);
      state.sources.push_back({source.Hex("class_names"), source.Hex("members")});
      RETURN_IF_ERROR(source.status());
    }
    state.samples = fields.Count("samples", kMaxSamples);
    if (fields.Has("steps")) state.steps = fields.Count("steps");
    sound &=
        fields.Hex("full_checksum") == Hash(FullBody(state)) && state.sources.size() == state.datasets.size();
  }
  RETURN_IF_ERROR(fields.status());
  if (!sound) return Damaged("its contents do not match its checksum");
  return state;
}

}  // namespace

std::string SerializeState(const SavedState& state) {
  const bool full = !state.sources.empty();
  const std::string body = full ? FullBody(state) : Body(state);
  return absl::StrFormat(R"(%s"%s":"%016x"})", body, full ? "full_checksum" : "checksum", Hash(body));
}

absl::StatusOr<SavedState> ParseState(std::string_view text) {
  absl::StatusOr<SavedState> state = ParseStateFields(text);
  if (!Damaged.Matches(state.status())) return state;
  return Annotate(state.status(), "the saved state is damaged: ", "; use an earlier checkpoint");
}

}  // namespace shardpack
