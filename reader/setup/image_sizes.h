// Reads the sizes of the images from the indexes, for batches whose shape follows them.
#pragma once

#include <span>

#include "reader/fill/view_shapes.h"
#include "reader/setup/sampling.h"

namespace shardpack {

absl::StatusOr<ImageTable> ReadImageTable(std::span<const SourceSpec> sources);

// Of the images that are selected.
SizeBounds BoundsOf(const ImageTable& images, const Population& population, const CheckedRecipe& recipe);

// Fails if an image has no bucket. The recipe must have buckets.
absl::StatusOr<BucketTable> SortIntoBuckets(std::span<const SourceSpec> sources, const Population& population,
                                            const CheckedRecipe& recipe);

}  // namespace shardpack
