#include "common/codec/seek_points/decoder_race.h"

#include <atomic>

namespace shardpack {
namespace {

constexpr int kNotForced = -1;
std::atomic<int> forced = kNotForced;

}  // namespace

void ForceDecoderKind(std::optional<DecoderKind> kind) {
  forced = kind ? static_cast<int>(*kind) : kNotForced;
}

std::optional<DecoderKind> ForcedDecoderKind() {
  const int kind = forced;
  return kind == kNotForced ? std::nullopt : std::optional(static_cast<DecoderKind>(kind));
}

void DecoderRace::RunHeat(const std::function<std::chrono::nanoseconds(DecoderKind)>& time) {
  // Whichever goes first finds the image outside the cache, so they alternate. The vector decoder starts, so
  // a race between equally fast decoders goes to the scalar one.
  const bool vector_first = (scalar_wins_ + vector_wins_) % 2 == 0;
  const auto first = time(vector_first ? DecoderKind::kVector : DecoderKind::kScalar);
  const auto second = time(vector_first ? DecoderKind::kScalar : DecoderKind::kVector);
  const bool vector_won = vector_first ? first < second : second < first;
  ++(vector_won ? vector_wins_ : scalar_wins_);
}

std::optional<DecoderKind> DecoderRace::winner() const {
  if (scalar_wins_ >= kHeatsToWin) return DecoderKind::kScalar;
  if (vector_wins_ >= kHeatsToWin) return DecoderKind::kVector;
  return std::nullopt;
}

}  // namespace shardpack
