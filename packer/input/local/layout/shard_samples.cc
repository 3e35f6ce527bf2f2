#include "packer/input/local/layout/shard_samples.h"

#include "common/base/text.h"
#include "common/format/fields.h"
#include "common/format/index.h"
#include "packer/tar/webdataset.h"

namespace shardpack {
namespace {

// Files by their fields' names.
using Members = std::map<std::string, uint32_t>;

std::string_view KeyOf(const File& file) {
  const std::string_view path = file.path();
  return path.substr(0, path.find('.', path.rfind('/') + 1));
}

void AddSample(const Members& found, Inventory& inventory, Split& split, Draft& draft) {
  const auto is_image = [&](const Members::value_type& member) {
    return inventory.files[member.second].is_image;
  };
  // The sample is named after its main image, or else after any image, or else after its first file.
  auto main = FindMainImage(found, &Members::value_type::first);
  if (main == found.end()) main = std::find_if(found.begin(), found.end(), is_image);
  if (main == found.end()) main = found.begin();
  const auto undotted_images = std::count_if(found.begin(), found.end(), [&](const auto& member) {
    return is_image(member) && member.first.find('.') == std::string::npos;
  });

  std::vector<Catalog::Member> members;
  int32_t label = kNoLabel;
  for (const auto& [name, number] : found) {
    File& file = inventory.files[number];
    file.fate = Fate::kUsed;
    Field field{file.is_image ? Field::Role::kNamedImage : Field::Role::kOther, name};
    // Name the field after the image's real format only if no other image could then get the same name.
    if (file.is_image && undotted_images == 1 && name.find('.') == std::string::npos)
      field = {Field::Role::kImage, ""};
    if (name == "mask.png" && number != main->second) field = {Field::Role::kMask, "mask."};
    members.insert(number == main->second ? members.begin() : members.end(),
                   {number, draft.fields.Number(field)});
    if (name == "cls" && file.number >= 0)
      label = draft.labels.Number({LabelName::Kind::kPosition, std::to_string(file.number)});
  }
  split.catalog.Add(inventory.files[main->second].path(), label, members);
}

}  // namespace

void AddShardSamples(const Root& root, Inventory& inventory, Split& split, Draft& draft) {
  split.needs_labels = false;
  std::sort(inventory.files.begin() + root.first_file, inventory.files.begin() + root.end_file,
            [](const File& a, const File& b) {
              return std::pair(KeyOf(a), a.member) < std::pair(KeyOf(b), b.member);
            });
  Members members;
  std::string key;
  int repeats = 0;
  for (size_t i = root.first_file; i < root.end_file; ++i) {
    File& file = inventory.files[i];
    if (file.fate != Fate::kOpen) continue;
    const std::optional<MemberName> name = SplitMemberName(root.Inner(file.path()));
    // shardpack's own metadata describes an earlier pack, so it is dropped and written anew.
    if (!name || name->field.empty() || name->field == "shardpack.json") {
      file.fate = name && !name->field.empty() ? Fate::kReplaced : Fate::kNoField;
      continue;
    }
    const std::string field = AsFieldName(name->field);
    if (name->key != key || members.contains(field)) {
      if (!members.empty()) AddSample(std::exchange(members, {}), inventory, split, draft);
      repeats = name->key == key ? repeats + 1 : 0;
      key = name->key;
    }
    members[field] = i;
    if (repeats == 0) continue;
    // A repeated key starts another sample, so its files get source paths of their own.
    const std::string path =
        JoinPath(root.prefix, absl::StrFormat("repeat-%d/%s", repeats, root.Inner(file.path())));
    file.path_start = inventory.paths.Keep(path).data();
    file.path_bytes = path.size();
  }
  if (!members.empty()) AddSample(members, inventory, split, draft);
}

}  // namespace shardpack
