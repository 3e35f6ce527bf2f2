#include "reader/recipe/erasing.h"

#include <cmath>

namespace shardpack {

void DrawErasures(const shardread::Erasing& erasing, ImageSize image, Random random,
                  std::vector<Erasure>& erasures) {
  using Mode = shardread::Erasing::Mode;
  constexpr int kAttempts = 10;
  erasures.clear();
  if (random.Uniform() >= erasing.chance) return;
  const int count = 1 + static_cast<int>(random.Below(erasing.max_count));
  for (int box = 0; box < count; ++box) {
    for (int attempt = 0; attempt < kAttempts; ++attempt) {
      const double area =
          random.Uniform(erasing.area.least, erasing.area.most) * image.width * image.height / count;
      const double ratio =
          std::exp(random.Uniform(std::log(erasing.ratio.least), std::log(erasing.ratio.most)));
      const double height = std::nearbyint(std::sqrt(area * ratio));
      const double width = std::nearbyint(std::sqrt(area / ratio));
      if (width >= image.width || height >= image.height) continue;
      Erasure erasure{.width = static_cast<uint32_t>(width),
                      .height = static_cast<uint32_t>(height),
                      .is_noise = erasing.mode != Mode::kConst,
                      .varies = erasing.mode == Mode::kPixel};
      erasure.y = random.Below(image.height - erasure.height + 1);
      erasure.x = random.Below(image.width - erasure.width + 1);
      erasure.seed = random.Next();
      erasures.push_back(erasure);
      break;
    }
  }
}

}  // namespace shardpack
