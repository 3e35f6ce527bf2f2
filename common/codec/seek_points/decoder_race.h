// Which kind of lanes decodes. Vector lanes take fewer instructions, but more of them reach memory. Which is
// faster depends on the processor, so it is found out by trying.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

namespace shardpack {

enum class DecoderKind { kScalar, kVector };

// For the whole process. Without a kind, which is the default, decoders hold a race if they have AVX2.
void ForceDecoderKind(std::optional<DecoderKind> kind);
std::optional<DecoderKind> ForcedDecoderKind();

// Each heat gives both kinds the same work, and only who won it counts. So neither the images' differences
// nor a thread that loses its core now and then can tip the result.
class DecoderRace {
 public:
  static constexpr int kHeatsToWin = 6;

  // `time` does the heat's work with one kind, and returns how long that took.
  void RunHeat(const std::function<std::chrono::nanoseconds(DecoderKind)>& time);

  // Nothing while more heats are needed.
  std::optional<DecoderKind> winner() const;

 private:
  int scalar_wins_ = 0, vector_wins_ = 0;
};

}  // namespace shardpack
