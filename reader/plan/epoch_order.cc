#include "reader/plan/epoch_order.h"

#include <algorithm>
#include <numeric>
#include <span>

#include "common/base/units.h"
#include "reader/plan/shares.h"

namespace shardpack {
namespace {

constexpr uint64_t kExtentBytes = 16 * kMiB;
constexpr uint64_t kExtentsPerWindow = 14;
// Extents are shuffled within groups of this many, so that a reader needs few indexes at a time.
constexpr uint64_t kExtentsPerGroup = 1024;
// Bounds on a partition's runs of a stream in order 2. The upper one is for each pass.
constexpr uint64_t kFewestRuns = 4, kMostRuns = 14;
constexpr uint64_t kMostTeamReads = 4096;

void ShuffleExtents(std::span<EpochOrder::Extent> extents, Random& random) {
  ShuffleInGroups(extents.begin(), extents.size(), CeilDiv<uint64_t>(extents.size(), kExtentsPerGroup),
                  random);
}

}  // namespace

uint64_t MeanSampleBytes(const Population& population) {
  __uint128_t bytes = 0;
  for (const SourcePopulation& source : population)
    bytes += __uint128_t{source.sample_bytes} * source.epoch_samples;
  return std::max<uint64_t>(1, bytes / std::max<uint64_t>(1, EpochSamples(population)));
}

uint64_t WindowSamples(const Population& population, const OrderSettings& settings) {
  if (settings.window != 0) return settings.window;
  return kExtentsPerWindow * std::max<uint64_t>(1, kExtentBytes / MeanSampleBytes(population));
}

EpochOrder::EpochOrder(const Population& population, const OrderSettings& settings, uint64_t epoch,
                       const Stretch& first)
    : settings_(settings),
      epoch_(settings.shuffle ? epoch : 0),
      samples_(EpochSamples(population)),
      window_(WindowSamples(population, settings)),
      mean_bytes_(MeanSampleBytes(population)),
      first_(first) {
  const uint64_t partitions = first.partitions, longer = samples_ % partitions, repeats = settings.repeats;
  reads_ = longer * CeilDiv(samples_ / partitions + 1, repeats) +
           (partitions - longer) * CeilDiv(samples_ / partitions, repeats);
  std::vector<uint64_t> lengths;
  for (const SourcePopulation& source : population) lengths.push_back(source.epoch_samples);
  lengths = Apportion(reads_, std::move(lengths));

  uint64_t source_start = 0;
  for (uint32_t source = 0; source < population.size(); source_start += lengths[source++]) {
    SourceOrder& order =
        source_orders_.emplace_back(source, population[source], lengths[source], settings, epoch_);
    const SourceOrder::Stream whole{.end = lengths[source], .sample_bytes = population[source].sample_bytes};
    std::vector<uint64_t> cuts = {0};
    for (const SourceOrder::Stream& stream :
         settings.spreads() ? order.SortIntoStreams() : std::vector{whole}) {
      streams_.push_back({stream, source, source_start});
      for (uint64_t node = 1; node <= settings.nodes; ++node)
        cuts.push_back(Cut(streams_.back(), node * partitions / settings.nodes));
    }
    if (settings.shuffle) order.Shuffle(cuts, settings, epoch_);
  }

  // Neighbours in a small share would meet too often. So partitions pool their shares in teams and draw lots,
  // as long as that has none of them read more than an extent's bytes.
  const uint64_t share = std::max<uint64_t>(1, CeilDiv(reads_, partitions));
  const uint64_t team = share > window_ ? 1 : std::min(kMostTeamReads, kExtentBytes / mean_bytes_) / share;
  teams_ = CeilDiv(partitions / settings.nodes, std::max<uint64_t>(1, team));
}

Draw EpochOrder::Substitute(const Draw& draw, uint32_t attempt) const {
  size_t source = draw.source;
  while (source_orders_[source].size() == 0) source = (source + 1) % source_orders_.size();
  Random random(Purpose::kSubstitute,
                {settings_.seed, epoch_, draw.source, draw.shard, draw.sample, draw.occurrence, attempt});
  return source_orders_[source].At(random.Below(source_orders_[source].size()));
}

std::vector<EpochOrder::Route> EpochOrder::Routes(uint32_t partition) const {
  std::vector<Route> routes;
  routes.reserve(streams_.size());
  for (size_t i = 0; i < streams_.size(); ++i)
    routes.push_back(
        {streams_[i].source, settings_.spreads() ? SeveralRuns(i, partition) : OneRun(i, partition)});
  return routes;
}

// As many as dealing the whole sequence round would give, so all partitions get the same mix.
uint64_t EpochOrder::Dealt(const Stream& stream, uint64_t begin, uint64_t end, uint64_t first,
                           uint64_t stop) const {
  const auto before = [&](uint64_t position) {
    return DealtBefore(stream.source_start + position, first_.partitions, stop) -
           DealtBefore(stream.source_start + position, first_.partitions, first);
  };
  return before(end) - before(begin);
}

uint64_t EpochOrder::Cut(const Stream& stream, uint64_t partition) const {
  if (settings_.shuffle) return stream.begin + Dealt(stream, stream.begin, stream.end, 0, partition);
  const uint64_t start = stream.source_start;
  return std::clamp(DealtBefore(reads_, first_.partitions, partition), start, start + stream.end) - start;
}

uint64_t EpochOrder::ExtentSamples(uint64_t sample_bytes) const {
  return std::max<uint64_t>(1, MulDiv(window_, mean_bytes_, sample_bytes) / kExtentsPerWindow);
}

void EpochOrder::AddExtents(const Stream& stream, uint64_t begin, uint64_t end,
                            std::vector<Extent>& extents) const {
  const SourceOrder& order = source_orders_[stream.source];
  while (begin < end) {
    const uint64_t length = std::min(end, order.PieceEnd(begin)) - begin;
    const uint64_t size =
        ExtentSamples(settings_.spreads() ? order.SampleBytesAt(begin) : stream.sample_bytes);
    // Rounding up would halve the reads of a run that is just over one extent.
    const uint64_t count =
        settings_.spreads() ? std::max<uint64_t>(1, (length + size / 2) / size) : CeilDiv(length, size);
    for (uint64_t i = 0; i < count; ++i)
      extents.push_back({begin + DealtBefore(length, count, i), DealtTo(length, count, i)});
    begin += length;
  }
}

std::vector<EpochOrder::Extent> EpochOrder::OneRun(size_t number, uint32_t partition) const {
  const Stream& stream = streams_[number];
  std::vector<Extent> extents;
  AddExtents(stream, Cut(stream, partition), Cut(stream, partition + 1), extents);
  Random random(Purpose::kExtents, {settings_.seed, epoch_, partition, number});
  if (settings_.shuffle) ShuffleExtents(extents, random);
  return extents;
}

// A node's range of the stream is dealt in rounds. Each gives every team one run, from a random team on.
std::vector<EpochOrder::Extent> EpochOrder::SeveralRuns(size_t number, uint32_t partition) const {
  const Stream& stream = streams_[number];
  const uint64_t node_size = first_.partitions / settings_.nodes, node = partition / node_size;
  const uint64_t node_first = node * node_size, node_stop = node_first + node_size;
  const auto team_start = [&](uint64_t team) { return node_first + team * node_size / teams_; };
  const uint64_t team = ((partition - node_first + 1) * teams_ - 1) / node_size;
  const uint64_t first = team_start(team), stop = team_start(team + 1);

  const uint64_t length = stream.end - stream.begin;
  const uint64_t whole_extents = length / first_.partitions / ExtentSamples(stream.sample_bytes);
  const uint64_t rounds =
      teams_ == 1 ? 1 : std::clamp(whole_extents / 2, kFewestRuns, kMostRuns * stream.passes);
  Random leaders(Purpose::kPieces, {settings_.seed, epoch_, number, node});
  Random random(Purpose::kExtents, {settings_.seed, epoch_, first, number});
  std::vector<Extent> extents;
  uint64_t round_start = Cut(stream, node_first);
  for (uint64_t round = 0; round < rounds; ++round) {
    const auto dealt = [&](uint64_t from, uint64_t to) {
      return Dealt(stream, stream.begin + DealtBefore(length, rounds, round),
                   stream.begin + DealtBefore(length, rounds, round + 1), from, to);
    };
    const uint64_t leader = team_start(leaders.Below(teams_));
    const uint64_t run =
        round_start +
        (leader <= first ? dealt(leader, first) : dealt(leader, node_stop) + dealt(node_first, first));
    round_start += dealt(node_first, node_stop);
    if (stop - first == 1) {
      AddExtents(stream, run, run + dealt(first, stop), extents);
      continue;
    }
    std::vector<uint64_t> lots(dealt(first, stop));
    std::iota(lots.begin(), lots.end(), run);
    random.Shuffle(lots.begin(), lots.end());
    for (uint64_t i = dealt(first, partition); i < dealt(first, partition + 1); ++i)
      extents.push_back({lots[i], 1});
  }

  // The passes follow each other, which keeps a sample's copies apart in time.
  const auto pass = [&](const Extent& extent) {
    return source_orders_[stream.source].PassAt(extent.position);
  };
  if (stop - first > 1) std::ranges::stable_sort(extents, {}, pass);
  for (auto begin = extents.begin(), end = begin; begin != extents.end(); begin = end) {
    end = std::ranges::upper_bound(begin, extents.end(), pass(*begin), {}, pass);
    ShuffleExtents({begin, end}, random);
  }
  return extents;
}

}  // namespace shardpack
