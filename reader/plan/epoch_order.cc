#include "reader/plan/epoch_order.h"

#include <algorithm>

#include "common/base/units.h"
#include "reader/plan/shares.h"

namespace shardpack {
namespace {

constexpr uint64_t kExtentBytes = 16 * kMiB;
constexpr uint64_t kExtentsPerWindow = 14;
// Extents are shuffled within groups of this many, so that a reader needs few indexes at a time.
constexpr uint64_t kExtentsPerGroup = 1024;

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
      first_(first),
      source_starts_{0} {
  const uint64_t partitions = first.partitions, longer = samples_ % partitions, repeats = settings.repeats;
  const uint64_t reads = longer * CeilDiv(samples_ / partitions + 1, repeats) +
                         (partitions - longer) * CeilDiv(samples_ / partitions, repeats);
  std::vector<uint64_t> lengths;
  for (const SourcePopulation& source : population) lengths.push_back(source.epoch_samples);
  lengths = Apportion(reads, std::move(lengths));
  for (const uint64_t length : lengths) source_starts_.push_back(source_starts_.back() + length);

  const uint64_t mean_bytes = MeanSampleBytes(population);
  for (uint32_t source = 0; source < population.size(); ++source) {
    source_orders_.emplace_back(source, population[source], lengths[source], settings.seed, epoch_);
    extents_.push_back(std::max<uint64_t>(
        1, MulDiv(window_, mean_bytes, population[source].sample_bytes) / kExtentsPerWindow));
    if (!settings.shuffle) continue;
    std::vector<uint64_t> cuts;
    for (uint64_t node = 0; node <= settings.nodes; ++node)
      cuts.push_back(Cut(source, node * partitions / settings.nodes));
    source_orders_.back().Shuffle(cuts, settings.seed, epoch_);
  }
}

uint64_t EpochOrder::Cut(size_t source, uint32_t partition) const {
  const uint64_t start = source_starts_[source], end = source_starts_[source + 1];
  if (!settings_.shuffle) {
    return std::clamp(DealtBefore(source_starts_.back(), first_.partitions, partition), start, end) - start;
  }
  // As many of each source as dealing the whole sequence would give, so all partitions get the same mix.
  return DealtBefore(end, first_.partitions, partition) - DealtBefore(start, first_.partitions, partition);
}

Draw EpochOrder::Substitute(const Draw& draw, uint32_t attempt) const {
  size_t source = draw.source;
  while (source_orders_[source].size() == 0) source = (source + 1) % source_orders_.size();
  Random random(Purpose::kSubstitute,
                {settings_.seed, epoch_, draw.source, draw.shard, draw.sample, draw.occurrence, attempt});
  return source_orders_[source].At(random.Below(source_orders_[source].size()));
}

PartitionOrder::PartitionOrder(const EpochOrder& order, uint32_t partition)
    : order_(order), partition_(partition) {
  for (size_t source = 0; source < order.source_orders_.size(); ++source) {
    routes_.push_back(PlanRoute(source));
    reads_ += routes_.back().starts.back();
  }
}

PartitionOrder::Route PartitionOrder::PlanRoute(size_t source) const {
  std::vector<std::pair<uint64_t, uint64_t>> extents;  // Position and length.
  for (auto [position, end] = order_.Run(source, partition_); position < end;) {
    const uint64_t length = std::min(end, order_.source_orders_[source].PieceEnd(position)) - position;
    const uint64_t count = CeilDiv(length, order_.extents_[source]);
    for (uint64_t i = 0; i < count; ++i) {
      extents.emplace_back(position + DealtBefore(length, count, i), DealtTo(length, count, i));
    }
    position += length;
  }
  if (order_.settings_.shuffle) {
    Random random(Purpose::kExtents, {order_.settings_.seed, order_.epoch_, partition_, source});
    const uint64_t groups = CeilDiv<uint64_t>(extents.size(), kExtentsPerGroup);
    for (uint64_t group = 0; group < groups; ++group) {
      const auto begin = extents.begin() + DealtBefore(extents.size(), groups, group);
      random.Shuffle(begin, begin + DealtTo(extents.size(), groups, group));
    }
  }
  Route route;
  for (const auto& [position, length] : extents) {
    route.source_positions.push_back(position);
    route.starts.push_back(route.starts.back() + length);
  }
  return route;
}

std::pair<uint64_t, uint64_t> PartitionOrder::WindowAround(uint64_t read_position) const {
  // A sample's repeats can only be kept in different batches if the window is larger than a batch.
  const uint64_t least = order_.settings_.repeats > 1 ? uint64_t{2} * order_.first_.batch_size : 1;
  // Without a shuffle a window is only the unit of reading ahead, and a small one will do.
  const uint64_t full = std::max(least, order_.settings_.shuffle ? order_.window_ : order_.window_ / 7);
  uint64_t start = 0;
  // The first windows are small, for a quick start.
  for (const uint64_t sevenths : {1, 2, 4}) {
    const uint64_t size = std::max(least, MulDiv(full, sevenths, 7));
    if (reads_ - start < 3 * size) break;
    if (read_position < start + size) return {start, start + size};
    start += size;
  }
  const uint64_t rest = reads_ - start, count = CeilDiv(rest, full);
  const uint64_t number = ((static_cast<__uint128_t>(read_position - start) + 1) * count - 1) / rest;
  return {start + MulDiv(rest, number, count), start + MulDiv(rest, number + 1, count)};
}

std::vector<uint64_t> PartitionOrder::SourceProgress(uint64_t read_position) const {
  std::vector<uint64_t> progress;
  uint64_t rest = reads_;
  for (const Route& route : routes_) {
    progress.push_back(rest == 0 ? 0 : MulDiv(read_position, route.starts.back(), rest));
    read_position -= progress.back();
    rest -= route.starts.back();
  }
  return progress;
}

std::vector<Draw> PartitionOrder::Reads(uint64_t begin, uint64_t end) const {
  std::vector<Draw> draws;
  draws.reserve(end - begin);
  const auto add = [&](size_t source, uint64_t from, uint64_t to) {
    const Route& route = routes_[source];
    size_t extent =
        std::upper_bound(route.starts.begin(), route.starts.end(), from) - route.starts.begin() - 1;
    for (uint64_t position = from; position < to; ++position) {
      if (position == route.starts[extent + 1]) ++extent;
      draws.push_back(
          order_.source_orders_[source].At(route.source_positions[extent] + position - route.starts[extent]));
    }
  };
  if (order_.settings_.shuffle) {
    const std::vector<uint64_t> from = SourceProgress(begin), to = SourceProgress(end);
    for (size_t source = 0; source < routes_.size(); ++source) add(source, from[source], to[source]);
    return draws;
  }
  uint64_t start = 0;
  for (size_t source = 0; source < routes_.size(); start += routes_[source++].starts.back()) {
    const uint64_t stop = start + routes_[source].starts.back();
    add(source, std::clamp(begin, start, stop) - start, std::clamp(end, start, stop) - start);
  }
  return draws;
}

std::vector<Draw> PartitionOrder::Window(uint64_t begin, uint64_t end) const {
  const OrderSettings& settings = order_.settings_;
  const auto [first_read, end_read] = WindowAround(begin / settings.repeats);
  std::vector<Draw> reads = Reads(first_read, end_read);
  Random random(Purpose::kWindow, {settings.seed, order_.epoch_, partition_, first_read});

  // For each repeat after the first, shuffle only within groups, which keeps a sample's copies a batch apart.
  const uint64_t size = reads.size(), batch = order_.first_.batch_size;
  const uint64_t groups = CeilDiv(size, size > batch ? size - batch + 1 : 1);
  const uint64_t start = first_read * settings.repeats;
  std::vector<Draw> window;
  for (uint32_t copy = 0; copy < settings.repeats && start + copy * size < end; ++copy) {
    const uint64_t parts = copy == 0 ? 1 : groups;
    for (uint64_t part = 0; settings.shuffle && part < parts; ++part) {
      const auto part_begin = reads.begin() + DealtBefore(size, parts, part);
      random.Shuffle(part_begin, part_begin + DealtTo(size, parts, part));
    }
    for (uint64_t i = 0, position = start + copy * size; i < size && position < end; ++i, ++position) {
      if (position < begin) continue;
      window.push_back(reads[i]);
      window.back().occurrence = reads[i].occurrence * settings.repeats + copy;
    }
  }
  return window;
}

}  // namespace shardpack
