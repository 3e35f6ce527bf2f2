#include "reader/plan/source_order.h"

#include <algorithm>

#include "reader/plan/shares.h"

namespace shardpack {

SourceOrder::SourceOrder(uint32_t source_number, const SourcePopulation& source, uint64_t draws,
                         uint64_t seed, uint64_t epoch)
    : source_(source_number), entries_(source.members), table_(source.selection) {
  Random random(Purpose::kDraws, {seed, epoch, source_});
  if (source.weighting) DrawByClass(source, draws, random);
  if (draws > 0) AddPasses(draws, random);
  Measure();
}

// Whole passes over every shard, then one run of each shard for what is left over, so that every
// sample has the same chance and reads stay sequential.
void SourceOrder::AddPasses(uint64_t draws, Random& random) {
  const uint64_t total = Sum(entries_);
  const uint32_t passes = draws / total;
  Apportioner left_over(draws % total, total, random.Below(total));
  for (uint32_t shard = 0; shard < entries_.size(); ++shard) {
    if (entries_[shard] == 0) continue;
    for (uint32_t pass = 0; pass < passes; ++pass) pieces_.push_back({shard, pass, 0, entries_[shard]});
    if (const uint64_t count = left_over.Take(entries_[shard]); count > 0) {
      pieces_.push_back({shard, passes, random.Below(entries_[shard]), count});
    }
  }
}

// Each class's quota is spread evenly over its members in packed order, so every stretch of a shard
// has the wanted mix, and one sweep reads it.
void SourceOrder::DrawByClass(const SourcePopulation& source, uint64_t draws, Random& random) {
  const ClassWeighting& weighting = *source.weighting;
  std::vector<uint64_t> class_members(weighting.weights.size());
  for (const std::vector<int32_t>& labels : weighting.labels) {
    for (const int32_t label : labels) ++class_members[label];
  }
  const uint64_t weight_sum = Sum(weighting.weights);
  Apportioner quotas(draws, weight_sum, random.Below(weight_sum));
  std::vector<Apportioner> copies;
  copies.reserve(class_members.size());
  for (size_t label = 0; label < class_members.size(); ++label) {
    copies.emplace_back(quotas.Take(weighting.weights[label]), class_members[label],
                        random.Below(class_members[label]));
  }
  auto table = std::make_shared<SampleTable>(entries_.size());
  for (size_t shard = 0; shard < entries_.size(); ++shard) {
    std::vector<uint32_t>& drawn = (*table)[shard];
    for (size_t member = 0; member < entries_[shard]; ++member) {
      drawn.insert(drawn.end(), copies[weighting.labels[shard][member]].Take(1), (*table_)[shard][member]);
    }
    entries_[shard] = drawn.size();
  }
  table_ = std::move(table);
  table_has_copies_ = true;
}

void SourceOrder::Shuffle(const std::vector<uint64_t>& cuts, uint64_t seed, uint64_t epoch) {
  if (cuts.size() > 2) {
    std::vector<uint64_t> home(entries_.size());
    Random random(Purpose::kHome, {seed, source_});
    for (uint64_t& place : home) place = random.Next();
    std::stable_sort(pieces_.begin(), pieces_.end(),
                     [&](const Piece& a, const Piece& b) { return home[a.shard] < home[b.shard]; });
  }
  Random random(Purpose::kPieces, {seed, epoch, source_});
  std::vector<Piece> shuffled;
  auto next = pieces_.begin();
  for (size_t range = 1; range < cuts.size(); ++range) {
    const size_t range_start = shuffled.size();
    for (uint64_t left = cuts[range] - cuts[range - 1]; left > 0;) {
      const uint64_t count = std::min(left, next->count);
      // A random rotation moves where ranks and extents cut the shard, so other samples end up together.
      shuffled.push_back({next->shard, next->pass, next->first, count, random.Below(count)});
      left -= count;
      next->first += count;
      next->count -= count;
      if (next->count == 0) ++next;
    }
    random.Shuffle(shuffled.begin() + range_start, shuffled.end());
  }
  pieces_ = std::move(shuffled);
  Measure();
}

Draw SourceOrder::At(uint64_t position) const {
  const size_t number = PieceAt(position);
  const Piece& piece = pieces_[number];
  const uint64_t entry =
      (piece.first + (piece.turn + position - starts_[number]) % piece.count) % entries_[piece.shard];
  Draw draw{source_, piece.shard, static_cast<uint32_t>(entry), piece.pass};
  if (!table_) return draw;
  const std::vector<uint32_t>& samples = (*table_)[piece.shard];
  draw.sample = samples[entry];
  if (table_has_copies_) {
    draw.occurrence =
        entry - (std::lower_bound(samples.begin(), samples.end(), draw.sample) - samples.begin());
  }
  return draw;
}

void SourceOrder::Measure() {
  starts_.assign(1, 0);
  for (const Piece& piece : pieces_) starts_.push_back(starts_.back() + piece.count);
}

size_t SourceOrder::PieceAt(uint64_t position) const {
  return std::upper_bound(starts_.begin(), starts_.end(), position) - starts_.begin() - 1;
}

}  // namespace shardpack
