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

  std::optional<std::vector<std::string>> names;  // To choose among; unset for all. A sample may lack some.
  Use use = Use::kRaw;

  // For kPictures.
  bool masks = false;
  // The frames, out of `count`, that the delivery with this seed needs. Unset: the first.
  std::function<std::vector<int>(uint64_t seed, int count)> frames;
};

// One frame of a clip, or a sample's only image.
struct Picture {
  static constexpr int kNoMask = -1, kSeveralMasks = -2;

  int frame = 0;                  // Counted from 0, whatever its fields are called.
  int image = 0, mask = kNoMask;  // Positions among the chosen members.
  bool is_main = false;           // Seek points are those of the sample's main image.
};

struct ChosenMembers {
  std::vector<Member> members;  // In the shard's order.
  // For kPictures: those that were chosen, by frame, and how many the sample has.
  std::vector<Picture> pictures;
  int frame_count = 0;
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
    int rank = 0;  // As an image; see ImageFieldRank.
    PictureName name;
  };

  int MainImage(const std::vector<Member>& members) const;
  int MaskAmong(const std::vector<Member>& members, std::span<const int> positions) const;
  std::vector<Picture> FindPictures(const std::vector<Member>& members) const;

  const ShardIndex& index_;
  const FieldChoice& choice_;
  std::vector<Role> roles_;  // By field.
};

}  // namespace shardpack
