// Checks Options::outputs against the datasets and the recipe.
#pragma once

#include <span>
#include <vector>

#include "reader/fill/checked_output.h"
#include "reader/plan/population.h"
#include "reader/setup/sampling.h"
#include "shardread/recipe.h"

namespace shardpack {

struct OutputPlan {
  // It reads what it needs to learn shapes and values.
  static absl::StatusOr<OutputPlan> Make(std::span<const shardread::Output> outputs,
                                         std::span<const SourceSpec> sources, const Population& population,
                                         const Log& log);

  // Checks the outputs against a recipe, and returns it with masks only if an output takes the main mask.
  absl::StatusOr<shardread::Recipe> Fit(shardread::Recipe recipe) const;

  bool needs_main_image() const;
  // The fields such as "target.jpg" that image and mask outputs name. A bare "jpg" may still be the main
  // image.
  std::vector<std::string> OtherPictures() const;
  // Whether one decoded image gives all the images and masks.
  bool has_one_picture() const;

  std::vector<CheckedOutput> outputs;
  std::vector<std::string> fields, columns;  // Those that the outputs name.
};

}  // namespace shardpack
