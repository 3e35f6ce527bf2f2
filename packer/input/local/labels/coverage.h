// What label files and annotations of boxes have in common: they may not cover the source.
#pragma once

#include <functional>

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// For a file that is given as SPLIT=FILE. An empty `split` always passes.
absl::Status CheckSplitExists(const std::string& split, const std::string& shown, const Draft& draft);

void DropUnlabelled(Split& split, Inventory& inventory,
                    const std::function<bool(const Catalog::Entry&)>& is_unlabelled);

struct UnlabelledWording {
  std::string samples;  // Their number, what they lack, and examples.
  const char* remedy;
  const char* keeping;  // Comes before `samples`.
  const char* effect_of_keep;
};

// Says what `choice` has done with the unlabelled samples, or fails if that is the choice.
absl::Status ReportUnlabelled(Unlabelled choice, const UnlabelledWording& wording,
                              const InputContext& context);

}  // namespace shardpack
