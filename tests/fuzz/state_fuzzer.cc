// Saved state, restored and read to the end of its epoch. The input is a state.
#include <algorithm>
#include <set>

#include "common/format/index_builder.h"
#include "common/format/json_fields.h"
#include "reader/setup/setup.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {
namespace {

using shardread::Last;

constexpr uint32_t kRanks = 3;
// More would only be slow.
constexpr uint32_t kMostPartitions = 1024;

// Planning reads no shard.
std::shared_ptr<StoredDataset> DatasetOf(size_t shards) {
  Manifest manifest{.fields = {"jpg"}};
  const std::string folder = std::to_string(shards);
  for (uint32_t i = 0; i < shards; ++i) {
    IndexBuilder builder;
    for (uint32_t sample = 0; sample < 11 + 5 * i; ++sample) {
      builder.AddSample({"a", kNoLabel, {1, 1, 20 + 10 * (sample % 3), 30}, {{"jpg", 512, 9}}},
                        builder.totals().tar_bytes);
      builder.AddChunk(1024, 1024, i);
    }
    const IndexBuilder::Result made = builder.Finish(ShardName(i, Compression::kNone));
    manifest.shards.push_back(made.shard);
    WriteScratch(folder + "/" + IndexName(i), made.index);
  }
  WriteScratch(folder + "/manifest.json", SerializeManifest(manifest));
  return StoredDataset::Open(ScratchPath(folder)).value();
}

ReaderSetup MakeSetup(size_t shards, Last last, int ranks, int batch_size, int order, bool buckets) {
  const shardread::Recipe bucketed{.views = {shardread::View()}, .buckets = shardread::Bucketing{32, 8}};
  const shardread::Options options{.batch_size = batch_size,
                                   .recipe = buckets ? bucketed : shardread::Recipe(),
                                   .shuffle = last != Last::kPad,
                                   .last = last,
                                   .shuffle_window = 9,
                                   .nodes = ranks % 2 == 0 ? 2 : 1,
                                   .rank = 0,
                                   .world_size = ranks,
                                   .log = [](const std::string&) {},
                                   .order = order};
  return ReaderSetup::Make({{DatasetOf(shards)}}, options).value();
}

// Gives the text the checksum of whatever it says.
std::string FixChecksum(std::string_view input) {
  std::string text(input);
  const absl::StatusOr<Json> json = ParseJsonObject(text);
  if (!json.ok()) return text;
  JsonFields fields(*json);
  SavedState claimed{{},
                     fields.Hex("seed"),
                     fields.Flag("shuffle"),
                     fields.Text("last"),
                     fields.Hex("sampling"),
                     fields.Count("epoch"),
                     static_cast<uint32_t>(fields.Count("nodes"))};
  for (const Json& entry : fields.List("datasets")) {
    JsonFields dataset(entry);
    claimed.datasets.push_back(
        {dataset.Hex("fingerprint"), dataset.Count("shards"), dataset.Count("classes")});
  }
  for (const Json& entry : fields.List("stretches")) {
    if (!entry.is_array() || entry.size() != 3) continue;
    const auto at = [&](size_t i) { return entry[i].is_number_unsigned() ? entry[i].get<uint64_t>() : 0; };
    claimed.stretches.push_back({static_cast<uint32_t>(at(0)), static_cast<uint32_t>(at(1)), at(2)});
  }
  claimed.order = fields.Count("version");
  for (const Json& entry : fields.List("sources"))
    claimed.sources.push_back({JsonFields(entry).Hex("class_names"), JsonFields(entry).Hex("members")});
  claimed.samples = fields.Count("samples");
  claimed.steps = fields.Count("steps");
  CopyHash("checksum", SerializeState(claimed), text);
  if (!claimed.sources.empty()) CopyHash("full_checksum", SerializeState(claimed), text);
  return text;
}

std::vector<Draw> DrawsOf(const EpochOrder& order, std::vector<Segment> segments) {
  std::vector<Draw> draws;
  SegmentCursor cursor(order, std::move(segments));
  for (std::vector<Draw> window; !(window = cursor.NextWindow()).empty();)
    draws.insert(draws.end(), window.begin(), window.end());
  return draws;
}

// What each stretch delivered, and then what the ranks have left, must together be each sample once.
void CheckEpoch(const ReaderSetup& setup, const SavedState& state, const Position& position) {
  const EpochOrder order = position.Order();
  const std::vector<ShardInfo>& shards = setup.sources[0].dataset->manifest().shards;
  std::set<Draw> seen;
  const auto see = [&](std::span<const Draw> draws) {
    for (const Draw& draw : draws) {
      FUZZ_REQUIRE(draw.shard < state.datasets[0].shards && draw.sample < shards[draw.shard].samples);
      FUZZ_REQUIRE(draw.occurrence == 0 && seen.insert(draw).second);
    }
  };
  for (size_t count = 1; count <= state.stretches.size(); ++count) {
    const Stretch& stretch = state.stretches[count - 1];
    const Schedule then =
        Schedule::Make(order.samples(), std::span(state.stretches).first(count), setup.plan.last).value();
    for (uint32_t partition = 0; partition < stretch.partitions; ++partition) {
      const std::vector<Draw> share = DrawsOf(order, then.Remaining(partition, 0));
      const uint64_t delivered = then.Delivered(partition, stretch.steps);
      FUZZ_REQUIRE(delivered <= share.size());
      see(std::span(share).first(delivered));
    }
  }
  for (uint32_t rank = 0; rank < kRanks && !position.finished(); ++rank) {
    const std::vector<Draw> rest =
        DrawsOf(order, position.schedule().Remaining(rank, position.stretch_step()));
    FUZZ_REQUIRE(rest.size() <= (position.end_step() - position.step()) * setup.plan.stretch.batch_size);
    see(rest);
  }
  const Stretch& last = state.stretches.back();
  const uint64_t may_drop =
      setup.plan.last == Last::kDrop ? uint64_t{last.partitions} * last.batch_size - 1 : 0;
  FUZZ_REQUIRE(seen.size() <= order.samples() && order.samples() - seen.size() <= may_drop);
}

// The last stretch has its number of steps, and no sample twice.
void CheckBuckets(const BucketSchedule& schedule) {
  std::set<Draw> seen;
  uint64_t steps = 0;
  for (BucketCursor cursor(schedule); !cursor.finished();) {
    for (const BucketCursor::Step& step : cursor.NextRound()) {
      ++steps;
      for (const BucketCursor::Batch& batch : step) {
        for (const Draw& draw : batch.draws) FUZZ_REQUIRE(seen.insert(draw).second);
      }
    }
  }
  FUZZ_REQUIRE(steps == schedule.steps());
}

}  // namespace

std::vector<std::string> Seeds() {
  std::vector<std::string> seeds;
  for (int kind = 0; kind < 9; ++kind) {
    const Last last = std::array{Last::kExact, Last::kDrop, Last::kPad}[kind % 3];
    const int order = kind < 3 ? 1 : 2;
    const bool buckets = kind >= 6;
    // With three shards, the state is from before an append.
    std::string state =
        Position::Start(MakeSetup(last == Last::kDrop ? 3 : 4, last, 2, 4, order, buckets).plan, 7).Save();
    seeds.push_back(state);
    for (const auto& [ranks, batch_size] : {std::pair(2, 4), {5, 1}, {3, 2}}) {
      const size_t shards = last == Last::kDrop && ranks == 2 ? 3 : 4;
      Position position = MakeSetup(shards, last, ranks, batch_size, order, buckets).Restore(state).value();
      position.Advance();
      position.Advance();
      seeds.push_back(state = position.Save());
    }
  }
  return seeds;
}

bool Fuzz(std::string_view input) {
  const auto setups_of = [](bool buckets) {
    return std::array{MakeSetup(4, Last::kExact, kRanks, 2, 1, buckets),
                      MakeSetup(4, Last::kDrop, kRanks, 2, 2, buckets),
                      MakeSetup(4, Last::kPad, kRanks, 2, 2, buckets)};
  };
  static const std::array setups = {setups_of(false), setups_of(true)};
  const std::string text = FixChecksum(input);
  const absl::StatusOr<SavedState> state = ParseState(text);
  if (!Accepted(state)) return false;
  FUZZ_REQUIRE(ParseState(SerializeState(*state)) == state);

  const ReaderSetup& setup = setups[state->steps > 0][state->last == "drop"  ? 1
                                                      : state->last == "pad" ? 2
                                                                             : 0];
  const absl::StatusOr<Position> position = setup.Restore(text);
  if (!Accepted(position)) return false;
  FUZZ_REQUIRE(position->epoch() == state->epoch && position->step() <= position->end_step());
  const absl::StatusOr<Position> again = setup.Restore(position->Save());
  FUZZ_REQUIRE(again.ok() && again->step() == position->step() && again->end_step() == position->end_step());
  const auto is_small = [](const Stretch& stretch) { return stretch.partitions <= kMostPartitions; };
  if (!std::all_of(state->stretches.begin(), state->stretches.end(), is_small)) return true;
  if (position->buckets() != nullptr) {
    CheckBuckets(*position->buckets());
  } else {
    CheckEpoch(setup, ParseState(position->Save()).value(), *position);
  }
  return true;
}

}  // namespace shardpack::testing
