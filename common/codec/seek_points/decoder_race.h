// Chooses between the scalar and the vector segment decoder. The vector one runs fewer instructions, but more
// of them access memory. Which is faster depends on the processor, so both are timed.
#pragma once

#include <chrono>
#include <functional>
#include <optional>

namespace shardpack {

enum class DecoderKind { kScalar, kVector };

// Forces one kind for the whole process. By default none is forced, and with AVX2 a DecoderRace chooses.
void ForceDecoderKind(std::optional<DecoderKind> kind);
std::optional<DecoderKind> ForcedDecoderKind();

// Times both kinds on the same work in several rounds, or heats, and counts only who won each. That way
// neither differences between images nor a thread that is descheduled now and then can tip the result.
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
