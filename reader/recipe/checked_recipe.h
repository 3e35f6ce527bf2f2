#pragma once

#include <vector>

#include "reader/recipe/sequence.h"
#include "shardread/recipe.h"

namespace shardpack {

absl::Status CheckNormalization(const std::array<float, 3>& mean, const std::array<float, 3>& std);

// A recipe that is known to work, with its defaults filled in.
struct CheckedRecipe : shardread::Recipe {
  // `classes` is how many classes the reader has.
  static absl::StatusOr<CheckedRecipe> Make(const shardread::Recipe& recipe, size_t classes);

  bool decodes() const { return !views.empty(); }
  int frames() const { return clip ? clip->frames : 1; }
  // The smallest short side that stored images need if this recipe is not usually to enlarge them.
  int NeededShortSide() const;

  std::vector<Sequence> sequences;  // One for each view.
};

}  // namespace shardpack
