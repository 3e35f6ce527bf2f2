#include "packer/input/local/files/inventory.h"

#include "absl/strings/str_join.h"
#include "common/base/hash.h"
#include "common/base/text.h"

namespace shardpack {
namespace {

struct Wording {
  Fate fate;
  const char *one, *many, *heading;
};

constexpr Wording kWordings[] = {
    {Fate::kHidden, "hidden file or folder", "hidden files or folders", "hidden"},
    {Fate::kNoImage, "file that is no image", "files that are no images", "no images"},
    {Fate::kOutsideClasses, "image outside the class folders", "images outside the class folders",
     "outside the classes"},
    {Fate::kOutsideImages, "image in another folder", "images in other folders", "in other folders"},
    {Fate::kUnmatched, "file that no pattern matches", "files that no pattern matches", "no pattern"},
    {Fate::kMaskAlone, "mask without an image of its own", "masks without an image of their own",
     "lone masks"},
    {Fate::kNoRow, "file without a label", "files without a label", "no label"},
    {Fate::kNoField, "member that WebDataset skips", "members that WebDataset skips", "skipped"},
    {Fate::kReplaced, "file that a newer one replaces", "files that newer ones replace", "replaced"},
    {Fate::kLink, "link or special file", "links or special files", "links"},
};

}  // namespace

std::string Root::Locate(std::string_view path) const {
  const std::string_view inner = Inner(path);
  if (!is_archive) return JoinPath(location, inner);
  return inner.empty() && wrapper.empty() ? location : location + ":" + JoinPath(wrapper, inner);
}

File& Inventory::Add(uint32_t root, std::string_view path) {
  return files.emplace_back(File{.path_start = paths.Keep(path).data(),
                                 .path_bytes = static_cast<uint32_t>(path.size()),
                                 .root = root,
                                 .is_image = HasImageExtension(path)});
}

std::vector<std::string> Inventory::DescribeIgnored() const {
  std::map<Fate, Examples> all = ignored;
  for (const File& file : files) {
    if (file.fate == Fate::kUsed) continue;
    const Fate untouched = file.is_image ? Fate::kOutsideImages : Fate::kNoImage;
    all[file.fate == Fate::kOpen ? untouched : file.fate].Add(file.path());
  }
  std::vector<std::string> counts, lines(1);
  for (const Wording& wording : kWordings) {
    const Examples& examples = all[wording.fate];
    if (examples.count() == 0) continue;
    counts.push_back(Quantity(examples.count(), wording.one, wording.many));
    lines.push_back(absl::StrFormat("  %s: %s", wording.heading, examples.List()));
  }
  if (counts.empty()) return {};
  lines[0] = "Ignored " + absl::StrJoin(counts, ", ");
  return lines;
}

uint64_t StampOf(const struct stat& facts) {
  const int64_t values[] = {facts.st_size, facts.st_mtim.tv_sec, facts.st_mtim.tv_nsec};
  return Hash({reinterpret_cast<const char*>(values), sizeof(values)});
}

int32_t ParseCls(std::string_view text) {
  return ParseInteger<int32_t>(Trim(text)).value_or(File::kNoNumber);
}

}  // namespace shardpack
