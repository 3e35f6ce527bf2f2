#pragma once

#include <memory>

#include "packer/input/input.h"
#include "packer/input/local/contents.h"

namespace shardpack {

// Shuffles contents that are laid out and labelled, and settles how their samples are made.
void ShuffleContents(Contents& contents, Check check, uint64_t seed);

// One split of shuffled contents. With a `short_side` of 0, its images stay as they are.
std::unique_ptr<InputSplit> NewListedSplit(std::shared_ptr<const Contents> contents, const Split& split,
                                           int short_side, std::optional<int> quality);

}  // namespace shardpack
