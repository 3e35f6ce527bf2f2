#include "common/codec/seek_points/lane_choice.h"

#include <atomic>

namespace shardpack {
namespace {

constexpr int kNotForced = -1;
std::atomic<int> forced = kNotForced;

}  // namespace

void ForceLanes(std::optional<LaneKind> kind) { forced = kind ? static_cast<int>(*kind) : kNotForced; }

std::optional<LaneKind> ForcedLanes() {
  const int kind = forced;
  return kind == kNotForced ? std::nullopt : std::optional(static_cast<LaneKind>(kind));
}

void LaneRace::RunHeat(const std::function<std::chrono::nanoseconds(LaneKind)>& time) {
  // Whoever goes first finds the image outside the cache, so they take turns at it. Vector lanes start, and
  // so lose a race that nothing else decides.
  const bool vector_first = (scalar_wins_ + vector_wins_) % 2 == 0;
  const auto first = time(vector_first ? LaneKind::kVector : LaneKind::kScalar);
  const auto second = time(vector_first ? LaneKind::kScalar : LaneKind::kVector);
  const bool vector_won = vector_first ? first < second : second < first;
  ++(vector_won ? vector_wins_ : scalar_wins_);
}

std::optional<LaneKind> LaneRace::winner() const {
  if (scalar_wins_ >= kHeatsToWin) return LaneKind::kScalar;
  if (vector_wins_ >= kHeatsToWin) return LaneKind::kVector;
  return std::nullopt;
}

}  // namespace shardpack
