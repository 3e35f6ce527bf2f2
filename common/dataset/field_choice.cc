#include "common/dataset/field_choice.h"

#include <algorithm>
#include <numeric>
#include <tuple>

namespace shardpack {

MemberChooser::MemberChooser(const ShardIndex& index, const FieldChoice& choice)
    : index_(index), choice_(choice) {
  roles_.reserve(index.fields().size());
  for (const std::string& field : index.fields()) {
    const std::optional<int> rank = ImageFieldRank(field);
    // A field that is named may hold an image whatever it is called.
    const bool wanted =
        choice.names ? std::find(choice.names->begin(), choice.names->end(), field) != choice.names->end()
                     : choice.use == FieldChoice::Use::kRaw || rank;
    roles_.push_back({wanted, rank.value_or(INT32_MAX), ParsePictureName(field)});
  }
}

ChosenMembers MemberChooser::Choose(uint32_t sample, std::span<const uint64_t> seeds) const {
  std::vector<Member> members = index_.Members(sample);
  std::erase_if(members, [&](const Member& member) { return !roles_[member.field].wanted; });
  if (choice_.use == FieldChoice::Use::kRaw || members.empty()) return {std::move(members)};
  if (choice_.use == FieldChoice::Use::kMainImage) return {{members[MainImage(members)]}};

  ChosenMembers chosen{.pictures = FindPictures(members)};
  chosen.frame_count = chosen.pictures.size();
  if (chosen.pictures.empty()) return chosen;
  std::vector<bool> needed(chosen.frame_count);
  needed[0] = !choice_.frames;
  for (size_t i = 0; choice_.frames && i < seeds.size(); ++i) {
    for (const int frame : choice_.frames(seeds[i], chosen.frame_count)) needed[frame] = true;
  }
  std::erase_if(chosen.pictures, [&](const Picture& picture) { return !needed[picture.frame]; });

  std::vector<int*> positions;
  for (Picture& picture : chosen.pictures) {
    positions.push_back(&picture.image);
    if (picture.mask >= 0) positions.push_back(&picture.mask);
  }
  std::sort(positions.begin(), positions.end(), [](const int* a, const int* b) { return *a < *b; });
  for (int* position : positions) {
    chosen.members.push_back(members[*position]);
    *position = static_cast<int>(chosen.members.size()) - 1;
  }
  return chosen;
}

int MemberChooser::MainImage(const std::vector<Member>& members) const {
  const auto better = [&](const Member& a, const Member& b) {
    return roles_[a.field].rank < roles_[b.field].rank;
  };
  return std::min_element(members.begin(), members.end(), better) - members.begin();
}

int MemberChooser::MaskAmong(const std::vector<Member>& members, std::span<const int> positions) const {
  // In other people's shards a mask may be called anything, but it is a PNG.
  for (const auto sign : {&PictureName::is_mask, &PictureName::is_png}) {
    const auto fits = [&](int position) { return roles_[members[position].field].name.*sign; };
    const auto count = std::count_if(positions.begin(), positions.end(), fits);
    if (count == 1) return *std::find_if(positions.begin(), positions.end(), fits);
    if (count > 1) return Picture::kSeveralMasks;
  }
  return Picture::kNoMask;
}

std::vector<Picture> MemberChooser::FindPictures(const std::vector<Member>& members) const {
  const auto role = [&](int position) -> const Role& { return roles_[members[position].field]; };
  // Within a frame, the best image comes first and the fields that are called masks last.
  std::vector<int> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::sort(order.begin(), order.end(), [&](int a, int b) {
    return std::tie(role(a).name.frame, role(a).name.is_mask, role(a).rank, a) <
           std::tie(role(b).name.frame, role(b).name.is_mask, role(b).rank, b);
  });

  std::vector<Picture> pictures;
  const int main = MainImage(members);
  for (auto first = order.begin(), end = first; first != order.end(); first = end) {
    const PictureName& name = role(*first).name;
    end = std::find_if(first, order.end(), [&](int other) { return role(other).name.frame != name.frame; });
    if (name.is_mask) continue;
    // An image beside a clip's frames, such as a thumbnail, is none of them.
    if (pictures.size() == 1 && !role(pictures[0].image).name.frame) pictures.clear();
    const int mask = choice_.masks ? MaskAmong(members, {first + 1, end}) : Picture::kNoMask;
    pictures.push_back({static_cast<int>(pictures.size()), *first, mask, *first == main});
  }
  return pictures;
}

}  // namespace shardpack
