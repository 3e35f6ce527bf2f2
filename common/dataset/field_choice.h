// Which of a sample's members a reader needs.
#pragma once

#include <functional>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "common/format/fields.h"
#include "common/format/index.h"

namespace shardpack {

struct FieldChoice {
  enum class Use {
    kRaw,
    kMainImage,  // Only the field that best serves as the image.
    kPictures,   // Only the images, and perhaps masks, of some frames.
  };

  // To choose among, the likelier image first; unset for all. A sample may lack some. For images, "jpg" also
  // names each frame's "000012.jpg".
  std::optional<std::vector<std::string>> names;
  Use use = Use::kRaw;

  // For kPictures.
  bool masks = false;
  // The frames, out of `count`, that the delivery with this seed needs. Unset: the first.
  std::function<std::vector<int>(uint64_t seed, int count)> frames;
};

// One frame of a clip, or a sample's only image.
struct Picture {
  int frame = 0;             // Counted from 0, whatever its fields are called.
  int image = 0, mask = -1;  // Positions among the chosen members; -1 for none.
};

// What the chosen members are, unless they are raw.
struct Pictures {
  std::vector<Picture> chosen;  // For kPictures, by frame.
  int frame_count = 0;
  bool ambiguous = false;  // Several members could be the image, or its mask.
  int main_image = -1;     // Its position if it was chosen. Seek points are of this one alone.
};

struct ChosenMembers {
  std::vector<Member> members;  // In the shard's order.
  Pictures pictures;
};

// Applies a choice to the samples of one shard. Both must outlive it.
class MemberChooser {
 public:
  MemberChooser(const ShardIndex& index, const FieldChoice& choice);

  // `seeds` has one for each delivery of the sample; only FieldChoice::frames needs them.
  ChosenMembers Choose(uint32_t sample, std::span<const uint64_t> seeds) const;

 private:
  struct Role {
    bool wanted = false;
    int rank = 0;        // See ImageFieldRank.
    int preference = 0;  // The same, or its position among the names.
    PictureName name;
  };

  // Both take the wanted members. The first gives the position of one.
  int BestImage(const std::vector<Member>& members, Pictures& pictures) const;
  void FindPictures(const std::vector<Member>& members, Pictures& pictures) const;
  int MaskAmong(const std::vector<Member>& members, std::span<const int> positions, Pictures& pictures) const;
  void KeepNeededFrames(std::span<const uint64_t> seeds, ChosenMembers& chosen) const;

  const ShardIndex& index_;
  const FieldChoice& choice_;
  std::vector<Role> roles_;  // By field.
};

}  // namespace shardpack
