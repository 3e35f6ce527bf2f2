#include "common/dataset/field_choice.h"

#include <algorithm>
#include <numeric>
#include <tuple>
#include <utility>

namespace shardpack {
namespace {

constexpr int kNoImage = INT32_MAX;

}  // namespace

MemberChooser::MemberChooser(const ShardIndex& index, const FieldChoice& choice)
    : index_(index), choice_(choice) {
  const bool raw = choice.use == FieldChoice::Use::kRaw;
  roles_.reserve(index.fields().size());
  for (const std::string& field : index.fields()) {
    const int rank = ImageFieldRank(field).value_or(kNoImage);
    Role role{raw || rank != kNoImage, rank, rank, ParsePictureName(field)};
    if (const auto& names = choice.names) {
      const auto named = std::find_if(names->begin(), names->end(), [&](const std::string& name) {
        return name == field || (!raw && name == WithoutFrame(field));
      });
      // A named field is wanted even if its name is not an image's, but it ranks after those that are.
      role.wanted = named != names->end();
      if (rank != kNoImage) role.preference = named - names->begin();
    } else if (std::ranges::count(choice.others, field) > 0 && !role.name.is_mask) {
      role.wanted = false;
    }
    role.is_extra = std::ranges::find(choice.extras, field) != choice.extras.end();
    roles_.push_back(role);
  }
}

ChosenMembers MemberChooser::Choose(uint32_t sample, std::span<const uint64_t> seeds) const {
  ChosenMembers chosen{index_.Members(sample)};
  std::vector<Member>& members = chosen.members;
  if (members.empty()) return chosen;
  const Member main = *std::min_element(
      members.begin(), members.end(),
      [&](const Member& a, const Member& b) { return roles_[a.field].rank < roles_[b.field].rank; });
  if (choice_.use == FieldChoice::Use::kMainImage) {
    if (const int best = BestImage(members, chosen.pictures); best >= 0)
      chosen.pictures.chosen = {{.image = best}};
  } else if (choice_.use == FieldChoice::Use::kPictures) {
    FindPictures(members, chosen.pictures);
    KeepNeededFrames(seeds, chosen.pictures);
  }
  DropUnneeded(chosen);
  for (int position = 0; position < std::ssize(members); ++position) {
    if (members[position].field == main.field) chosen.pictures.main_image = position;
  }
  return chosen;
}

int MemberChooser::BestImage(const std::vector<Member>& members, Pictures& pictures) const {
  const auto key = [&](const Member& member) {
    const Role& role = roles_[member.field];
    return std::tuple(!role.wanted, role.name.is_mask, role.preference, role.rank);
  };
  const auto best = std::min_element(members.begin(), members.end(),
                                     [&](const Member& a, const Member& b) { return key(a) < key(b); });
  if (!roles_[best->field].wanted) return -1;
  pictures.ambiguous =
      std::any_of(best + 1, members.end(), [&](const Member& other) { return key(other) == key(*best); });
  return best - members.begin();
}

void MemberChooser::FindPictures(const std::vector<Member>& members, Pictures& pictures) const {
  const auto role = [&](int position) -> const Role& { return roles_[members[position].field]; };
  // Within a frame, the best image comes first and the fields that are called masks last.
  const auto key = [&](int position) {
    return std::tuple(role(position).name.frame, role(position).name.is_mask, role(position).preference);
  };
  std::vector<int> order(members.size());
  std::iota(order.begin(), order.end(), 0);
  std::erase_if(order, [&](int position) { return !role(position).wanted; });
  std::sort(order.begin(), order.end(), [&](int a, int b) { return key(a) < key(b); });

  // If there are numbered frames, skip the unnumbered images, such as a thumbnail.
  const auto frames =
      std::find_if(order.begin(), order.end(), [&](int position) { return role(position).name.frame; });
  for (auto first = frames != order.end() ? frames : order.begin(), end = first; first != order.end();
       first = end) {
    const PictureName& name = role(*first).name;
    end = std::find_if(first, order.end(), [&](int other) { return role(other).name.frame != name.frame; });
    if (name.is_mask) continue;
    pictures.ambiguous |= first + 1 != end && key(first[1]) == key(*first);
    const int mask = choice_.masks ? MaskAmong(members, {first + 1, end}, pictures) : -1;
    pictures.chosen.push_back({pictures.frame_count++, *first, mask});
  }
}

int MemberChooser::MaskAmong(const std::vector<Member>& members, std::span<const int> positions,
                             Pictures& pictures) const {
  // Prefer a field that is named as a mask. Failing that, take a PNG, as other tools' shards need.
  for (const auto sign : {&PictureName::is_mask, &PictureName::is_png}) {
    const auto fits = [&](int position) { return roles_[members[position].field].name.*sign; };
    const auto found = std::find_if(positions.begin(), positions.end(), fits);
    if (found == positions.end()) continue;
    pictures.ambiguous |= std::any_of(found + 1, positions.end(), fits);
    return *found;
  }
  return choice_.names && positions.size() == 1 ? positions[0] : -1;
}

void MemberChooser::KeepNeededFrames(std::span<const uint64_t> seeds, Pictures& pictures) const {
  const int count = pictures.frame_count;
  std::vector<bool> needed(count);
  if (count > 0 && !choice_.frames) needed[0] = true;
  for (size_t i = 0; count > 0 && choice_.frames && i < seeds.size(); ++i) {
    for (const int frame : choice_.frames(seeds[i], count)) needed[frame] = true;
  }
  std::erase_if(pictures.chosen, [&](const Picture& picture) { return !needed[picture.frame]; });
}

void MemberChooser::DropUnneeded(ChosenMembers& chosen) const {
  std::vector<int*> positions;
  for (Picture& picture : chosen.pictures.chosen) {
    positions.push_back(&picture.image);
    if (picture.mask >= 0) positions.push_back(&picture.mask);
  }
  std::sort(positions.begin(), positions.end(), [](const int* a, const int* b) { return *a < *b; });
  auto next = positions.begin();
  int kept = 0;
  for (int position = 0; position < std::ssize(chosen.members); ++position) {
    const Role& role = roles_[chosen.members[position].field];
    const bool is_picture = next != positions.end() && **next == position;
    if (is_picture) **next++ = kept;
    if (is_picture || role.is_extra || (role.wanted && choice_.use == FieldChoice::Use::kRaw))
      chosen.members[kept++] = chosen.members[position];
  }
  chosen.members.resize(kept);
}

}  // namespace shardpack
