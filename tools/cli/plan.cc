#include <map>

#include "absl/strings/str_join.h"
#include "reader/setup/setup.h"
#include "tools/cli/json.h"
#include "tools/cli/reader_arguments.h"

namespace shardpack::cli {
namespace {

struct PlanArguments {
  ReaderArguments reader;
  int epoch = 0;
  bool json = false;
};

struct ShardShare {
  std::string name;
  uint64_t samples = 0;
  bool whole = false;
};

using ShardCounts = std::map<std::pair<uint32_t, uint32_t>, uint64_t>;  // By source and shard.

struct RankShare {
  uint64_t samples = 0;
  ShardCounts shards;
};

RankShare ShareOf(const ReaderSetup& setup, const Position& position, const EpochOrder& order, int rank) {
  RankShare share;
  for (uint32_t i = 0; i < setup.plan.own_partitions; ++i) {
    const uint32_t partition = rank * setup.plan.own_partitions + i;
    share.samples += position.schedule().Delivered(partition, position.end_step());
    for (const EpochOrder::Route& route : order.Routes(partition)) {
      for (const EpochOrder::Extent& extent : route.extents)
        share.shards[{route.source, order.At(route.source, extent.position).shard}] += extent.length;
    }
  }
  return share;
}

// An epoch in buckets, counted step by step.
class BucketCensus {
 public:
  BucketCensus(const BucketSchedule& schedule, int ranks)
      : schedule_(schedule), shares_(ranks), left_(schedule.counts()) {
    for (BucketCursor cursor(schedule); !cursor.finished();) {
      for (const BucketCursor::Step& step : cursor.NextRound()) {
        mixed_steps_ += std::ranges::count(step, step[0].bucket, &BucketCursor::Batch::bucket) < ranks;
        for (int rank = 0; rank < ranks; ++rank) {
          left_[step[rank].bucket] -= step[rank].draws.size();
          shares_[rank].samples += step[rank].draws.size();
          for (const Draw& draw : step[rank].draws) ++shares_[rank].shards[{draw.source, draw.shard}];
        }
      }
    }
  }

  const RankShare& share(int rank) const { return shares_[rank]; }

  void Describe(bool as_json, JsonObject& json) const {
    const BucketTable& table = schedule_.table();
    std::vector<JsonObject> buckets;
    std::string lines =
        absl::StrFormat("%16s %12s %10s %8s\n", "height x width", "samples", "left over", "cropped");
    const auto add_line = [&](const std::string& name, uint64_t samples, uint64_t left, double cropped) {
      absl::StrAppendFormat(&lines, "%16s %12s %10s %7.1f%%\n", name, FormatCount(samples), FormatCount(left),
                            100 * cropped);
    };
    double all_cropped = 0;
    for (size_t i = 0; i < table.shapes.size(); ++i) {
      const auto [width, height] = table.shapes[i];
      const uint64_t samples = schedule_.counts()[i];
      const double cropped = table.cropped[i] / table.members[i];
      all_cropped += cropped * samples / schedule_.order()->samples();
      add_line(absl::StrFormat("%d x %4d", height, width), samples, left_[i], cropped);
      buckets.push_back({{"height", height},
                         {"width", width},
                         {"samples", samples},
                         {"left_over", left_[i]},
                         {"cropped", JsonValue(cropped, 4)}});
    }
    add_line(Quantity(buckets.size(), "bucket"), schedule_.order()->samples(), Sum(left_), all_cropped);
    if (!as_json) Print("%sthe ranks' shapes differ in %s\n", lines, Quantity(mixed_steps_, "step"));
    json.insert(json.end(), {{"buckets", buckets}, {"mixed_steps", mixed_steps_}});
  }

 private:
  const BucketSchedule& schedule_;
  std::vector<RankShare> shares_;
  std::vector<uint64_t> left_;  // By bucket.
  uint64_t mixed_steps_ = 0;
};

std::vector<ShardShare> Named(const ReaderSetup& setup, const ShardCounts& samples) {
  std::vector<ShardShare> shares;
  for (const auto& [place, count] : samples) {
    const StoredDataset& dataset = *setup.sources[place.first].dataset;
    const ShardInfo& info = dataset.manifest().shards[place.second];
    shares.push_back({setup.sources.size() > 1 ? dataset.DescribeShard(place.second) : info.name, count,
                      count == info.present()});
  }
  return shares;
}

absl::Status Plan(const PlanArguments& arguments) {
  ASSIGN_OR_RETURN(shardread::Options options, arguments.reader.Options());
  if (!options.world_size) return InvalidArgument("--world-size is required; see 'shardpack plan --help'");
  const int only_rank = options.rank.value_or(-1);
  options.rank = options.rank.value_or(0);

  ASSIGN_OR_RETURN(std::vector<SourceSpec> sources, arguments.reader.OpenSourceSpecs());
  ASSIGN_OR_RETURN(const ReaderSetup setup, ReaderSetup::Make(std::move(sources), options));
  const Position position = Position::Start(setup.plan, arguments.epoch);
  const EpochOrder order = position.Order();
  const uint64_t steps = position.end_step();

  std::optional<BucketCensus> census;
  if (position.buckets()) census.emplace(*position.buckets(), *options.world_size);

  std::vector<JsonObject> ranks;
  if (!arguments.json) {
    Print("epoch %d: %s, %s, %s of %d on each (last %s)\n", arguments.epoch,
          Quantity(order.samples(), "sample"), Quantity(*options.world_size, "rank"), Quantity(steps, "step"),
          options.batch_size, LastName(setup.plan.last));
  }
  const int first = std::max(only_rank, 0), end = only_rank < 0 ? *options.world_size : only_rank + 1;
  for (int rank = first; rank < end; ++rank) {
    const auto [samples, counts] = census ? census->share(rank) : ShareOf(setup, position, order, rank);
    std::vector<std::string> names;
    std::vector<JsonObject> shards;
    for (const ShardShare& share : Named(setup, counts)) {
      shards.push_back({{"name", share.name}, {"samples", share.samples}});
      names.push_back(Printable(share.name) +
                      (share.whole ? "" : " (" + Quantity(share.samples, "sample") + ")"));
    }
    if (arguments.json) {
      ranks.push_back({{"rank", rank}, {"samples", samples}, {"steps", steps}, {"shards", shards}});
    } else {
      Print("rank %d: %s, %s: %s\n", rank, Quantity(samples, "sample"), Quantity(steps, "step"),
            names.empty() ? "no shard" : absl::StrJoin(names, ", "));
    }
  }
  JsonObject json = {
      {"epoch", arguments.epoch}, {"samples", order.samples()}, {"steps", steps}, {"ranks", ranks}};
  if (census) census->Describe(arguments.json, json);
  if (arguments.json) Write(JsonValue(json).Line());
  return absl::OkStatus();
}

}  // namespace

Command PlanCommand() {
  const auto arguments = std::make_shared<PlanArguments>();
  Command command{
      "plan", "Show each rank's shards, samples and steps, without reading the data",
      "A shard that a rank reads only in part is shown with its number of samples.\n\n"
      "Example: shardpack plan out/train --world-size 8 --batch-size 256\n"
      "Example: shardpack plan out/train --world-size 8 --batch-size 16 --recipe buckets --size 1024"};
  arguments->reader.DeclareOrder(command);
  command.Add({"--epoch", "E", "The epoch to plan (default 0)", Count(arguments->epoch)});
  command.Add({"--rank", "R", "Show only this rank", Count(arguments->reader.options.rank)});
  command.Add({"--json", "", "Print one JSON object", Switch(arguments->json)});
  command.run = [arguments] { return Plan(*arguments); };
  return command;
}

}  // namespace shardpack::cli
