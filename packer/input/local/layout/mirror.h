// Finds two sets of images whose names mirror each other, as those of photos and their masks do, and works
// out the patterns that would pair them.
#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "packer/input/invocation.h"

namespace shardpack {

struct Side {
  std::string name;
  std::vector<std::string_view> paths;  // Source paths.
};

struct Mirror {
  Invocation::Options patterns;
  std::string example;       // "a.jpg and a_mask.png"
  bool is_suspect = false;   // Photos that are merely numbered alike are not.
  bool holds_masks = false;  // Beyond reasonable doubt.
};

// The runs of letters in a name, in lower case. A capital starts one too, as in gtFine.
std::vector<std::string> WordsOf(std::string_view name);
// Whether a name has a word such as "mask" or "gt".
bool SuggestsMasks(std::string_view name);
bool SuggestsPhotos(std::string_view name);

// The patterns also take those of the `rest` that belong to further splits, and keep `classes`.
std::optional<Mirror> FindMirror(const Side& images, const Side& others, const Side& rest = {},
                                 const std::set<std::string_view>& classes = {});

// Adds the field of another mirror of the same images.
Mirror JoinMirrors(Mirror mirror, const Mirror& other);

}  // namespace shardpack
