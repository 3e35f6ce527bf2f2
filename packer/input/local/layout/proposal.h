// Works out what the folders and files of one split mean, and says so in patterns.
#pragma once

#include <optional>

#include "packer/input/local/layout/draft.h"
#include "packer/input/local/layout/split_folders.h"

namespace shardpack {

// Adds the split's samples by those patterns. With `sole_class`, all of them are of that class.
absl::Status AddProposedSamples(const SplitPlace& found, const std::optional<std::string>& sole_class,
                                const LayoutScope& scope, Split& split, Draft& draft);

// Joins the patterns that differ only in their split. Longer ones come first, since the first to match
// counts.
Invocation::Options JoinProposals(const std::set<std::pair<std::string, std::string>>& proposed);

// Offers the patterns that make a split of each of the place's folders. This spoils the files' fates, so it
// is only for an error.
std::string OfferSplits(const Place& place, const LayoutScope& scope);

}  // namespace shardpack
