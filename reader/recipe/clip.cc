#include "reader/recipe/clip.h"

#include <algorithm>

#include "reader/plan/random.h"

namespace shardpack {

std::vector<int> DrawFrames(const shardread::Clip& clip, uint64_t seed, int count) {
  Random random(Purpose::kClip, {seed});
  const int widest = std::max(1, (count - 1) / std::max(1, clip.frames - 1));
  const int least = std::min(clip.min_gap, widest);
  const int most = clip.centered ? least : std::min(clip.max_gap, widest);
  std::vector<int> frames(clip.frames);
  for (int i = 1; i < clip.frames; ++i) {
    const int gap = least + static_cast<int>(random.Below(most - least + 1));
    frames[i] = std::min(frames[i - 1] + gap, count - 1);
  }
  const int spare = count - 1 - frames.back();
  const int start = clip.centered ? spare / 2 : static_cast<int>(random.Below(spare + 1));
  for (int& frame : frames) frame += start;
  if (random.Uniform() < clip.reverse_chance) std::reverse(frames.begin(), frames.end());
  return frames;
}

}  // namespace shardpack
