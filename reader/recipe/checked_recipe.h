#pragma once

#include <vector>

#include "reader/recipe/sequence.h"
#include "shardread/recipe.h"

namespace shardpack {

// A recipe that is known to work, with its defaults filled in.
struct CheckedRecipe : shardread::Recipe {
  // `classes` is the number that the reader has.
  static absl::StatusOr<CheckedRecipe> Make(const shardread::Recipe& recipe, size_t classes);

  bool decodes() const { return !views.empty(); }
  int frames() const { return clip ? clip->frames : 1; }
  // The least short side that spares the images being enlarged as a rule.
  int NeededShortSide() const;

  std::vector<Sequence> sequences;  // One for each view.
};

}  // namespace shardpack
