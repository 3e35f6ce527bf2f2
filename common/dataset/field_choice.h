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

  // The fields to choose from, with the preferred image first; unset for all. A sample may lack some. Unless
  // the use is kRaw, "jpg" also matches each frame's field, such as "000012.jpg".
  std::optional<std::vector<std::string>> names;
  Use use = Use::kRaw;

  // With kPictures: whether masks are needed too.
  bool masks = false;
  // Given a delivery's seed and the clip's length, returns the frames that it needs. Unset: the first frame.
  std::function<std::vector<int>(uint64_t seed, int count)> frames;

  std::vector<std::string> extras;  // Fields that are needed besides, whatever the use.
  // Pictures that are not the main image or its mask, unless `names` says so.
  std::vector<std::string> others;
  std::vector<std::string> columns;  // Each sample brings its cell of these.

  bool reads_no_field() const { return names && names->empty() && extras.empty(); }
};

// One frame of a clip, or a sample's only image.
struct Picture {
  int frame = 0;             // Counted from 0, whatever its fields are called.
  int image = 0, mask = -1;  // Positions among the chosen members; -1 for none.
};

// Which of the chosen members are images and masks. Raw samples have only `main_image`.
struct Pictures {
  std::vector<Picture> chosen;  // By frame.
  int frame_count = 0;
  bool ambiguous = false;  // Several members could be the image, or its mask.
  int main_image = -1;     // The main image's position, if it was chosen.
};

struct ChosenMembers {
  std::vector<Member> members;  // In the shard's order.
  Pictures pictures;
};

// Applies a choice to the samples of one shard. Both must outlive it.
class MemberChooser {
 public:
  MemberChooser(const ShardIndex& index, const FieldChoice& choice);

  // `seeds` has a seed for each delivery of the sample. They are only passed to FieldChoice::frames.
  ChosenMembers Choose(uint32_t sample, std::span<const uint64_t> seeds) const;

 private:
  struct Role {
    bool wanted = false;
    int rank = 0;        // See ImageFieldRank.
    int preference = 0;  // Lower is better: an image's position in FieldChoice::names, or else `rank`.
    PictureName name;
    bool is_extra = false;
  };

  // BestImage and MaskAmong return a position in `members`, or -1.
  int BestImage(const std::vector<Member>& members, Pictures& pictures) const;
  void FindPictures(const std::vector<Member>& members, Pictures& pictures) const;
  int MaskAmong(const std::vector<Member>& members, std::span<const int> positions, Pictures& pictures) const;
  void KeepNeededFrames(std::span<const uint64_t> seeds, Pictures& pictures) const;
  void DropUnneeded(ChosenMembers& chosen) const;

  const ShardIndex& index_;
  const FieldChoice& choice_;
  std::vector<Role> roles_;  // By field.
};

}  // namespace shardpack
