// Finds two sets of images whose names mirror each other, as those of photos and their masks do, and works
// out the patterns that would pair them.
#pragma once

#include <optional>
#include <set>
#include <span>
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
  std::string example;              // "a.jpg and a_mask.png"
  std::string_view image;           // The first of those two.
  size_t paired = 0, left_out = 0;  // The files that the field takes, and the images that no pattern does.
  bool is_suspect = false;          // Photos that are merely numbered alike are not.
  bool holds_masks = false;         // Beyond reasonable doubt.
  bool has_suffix = false;          // The other files' stems go on after the key.

  // What the patterns are for, as an offer puts it.
  std::string Purpose(std::string_view files) const;
};

// The runs of letters in a name, in lower case. A capital starts one too, as in gtFine.
std::vector<std::string> WordsOf(std::string_view name);
// Whether a name has a word such as "mask" or "gt".
bool SuggestsMasks(std::string_view name);
bool SuggestsPhotos(std::string_view name);
// The same, for any half of a pair: also "depth" or "blur".
bool SuggestsPairs(std::string_view name);
// Whether two names are the same but for the split that they name, as train_gt and val_gt are.
bool AreAlikeButForSplit(std::string_view a, std::string_view b);

// The patterns also take the images of `all` sides that belong to further splits, and keep `classes`.
std::optional<Mirror> FindMirror(const Side& images, const Side& others, std::span<const Side> all,
                                 const std::set<std::string_view>& classes = {});

// Adds the field of another mirror of the same images.
Mirror JoinMirrors(Mirror mirror, const Mirror& other);

}  // namespace shardpack
