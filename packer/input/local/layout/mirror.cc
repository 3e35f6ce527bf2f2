#include "packer/input/local/layout/mirror.h"

#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_join.h"
#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/input/local/patterns/pattern.h"

namespace shardpack {
namespace {

using Paths = std::vector<std::string_view>;
using Names = std::set<std::string_view>;

constexpr std::string_view kDigitCharacters = "0123456789";

std::string_view StemOfFile(std::string_view path) { return StemOf(BaseName(path)); }

bool HasWordOf(std::string_view name, std::initializer_list<std::string_view> known) {
  return std::ranges::any_of(WordsOf(name), [&](const std::string& word) { return IsOneOf(word, known); });
}

// A name such as ISIC_Training_Input, in three parts. `word` is empty if it names no split.
struct SplitName {
  std::string_view before, word, after;

  explicit SplitName(std::string_view name) : before(name) {
    const std::string lower = AsciiLower(name);
    for (const std::string_view known :
         {"training", "train", "validation", "valid", "val", "testing", "test"}) {
      const size_t at = lower.find(known);
      if (at == std::string::npos || (at > 0 && absl::ascii_isalpha(name[at - 1]))) continue;
      before = name.substr(0, at);
      word = name.substr(at, known.size());
      after = name.substr(at + known.size());
      return;
    }
  }
};

// The words for splits in these names. Empty if some name has none.
Names SplitWords(const Names& names) {
  Names words;
  for (const std::string_view name : names) {
    const bool is_alike = AreAlikeButForSplit(name, *names.begin());
    if (SplitName(name).word.empty() || (SplitHint(name).empty() && (!is_alike || names.size() == 1)))
      return {};
    words.insert(SplitName(name).word);
  }
  const auto is_alike = [&](std::string_view name) { return AreAlikeButForSplit(name, *names.begin()); };
  return std::ranges::all_of(names, is_alike) ? words : names;
}

// The last word that all stems share, with its separator, as "_sat" in 17_sat.jpg.
std::string_view SharedSuffix(const Paths& paths) {
  const std::string_view stem = StemOfFile(paths[0]);
  const std::string_view suffix = stem.substr(std::min(stem.find_last_of("_-."), stem.size()));
  const bool is_shared =
      std::ranges::all_of(paths, [&](auto path) { return StemOfFile(path).ends_with(suffix); });
  return is_shared && suffix != stem && std::ranges::any_of(suffix, absl::ascii_isalpha) ? suffix : "";
}

// What all stems have before their first digit, as "img_" in img_17.jpg.
std::string_view SharedPrefix(const Paths& paths) {
  const auto of = [](std::string_view path) {
    const std::string_view stem = StemOfFile(path);
    const size_t digit = stem.find_first_of(kDigitCharacters);
    return stem.substr(0, digit == std::string_view::npos ? 0 : digit);
  };
  return std::ranges::all_of(paths, [&](auto path) { return of(path) == of(paths[0]); }) ? of(paths[0]) : "";
}

// Whether the keys merely count the images, as 1, 2 and img_3 do, or are too short to mean anything.
bool AreCounters(const Paths& keys) {
  constexpr size_t kShortKey = 3, kSlack = 100;
  return std::ranges::all_of(keys, [&](std::string_view key) {
    const size_t first = key.find_first_of(kDigitCharacters), end = key.find_last_of(kDigitCharacters) + 1;
    if (end == 0) return key.size() <= kShortKey || keys.size() < 3;
    return ParseInteger<uint64_t>(key.substr(first, end - first)).value_or(UINT64_MAX) <=
           2 * keys.size() + kSlack;
  });
}

std::string SplitPlaceholder(const Names& names, const Names& words) {
  const auto quote = [](std::string* out, std::string_view name) { *out += Pattern::Quote(name); };
  const std::string placeholder = "{split:" + absl::StrJoin(words, ",", quote) + "}";
  const SplitName name(*names.begin());
  return words == names ? placeholder
                        : Pattern::Quote(name.before) + placeholder + Pattern::Quote(name.after);
}

// A pattern for the folders of these paths. `is_split` says whether the names at one depth make a {split}.
std::string DescribeFolders(Paths paths, const Names& classes,
                            const std::function<bool(const Names&)>& is_split) {
  for (std::string pattern;;) {
    Names names;
    size_t deeper = 0;
    for (std::string_view& path : paths) {
      if (path.find('/') == std::string_view::npos) continue;
      ++deeper;
      names.insert(TopOf(path));
      path.remove_prefix(path.find('/') + 1);
    }
    if (deeper < paths.size()) return pattern + (deeper > 0 ? "**/" : "");
    const auto all = [&](const auto& test) { return std::ranges::all_of(names, test); };
    if (const Names words = SplitWords(names);
        pattern.find("{split") == std::string::npos && !words.empty() && is_split(words)) {
      pattern += SplitPlaceholder(names, words);
    } else if (pattern.find("{class}") == std::string::npos &&
               all([&](auto name) { return classes.contains(name); })) {
      pattern += "{class}";
    } else {
      pattern += names.size() == 1 ? Pattern::Quote(*names.begin()) : "*";
    }
    pattern += '/';
  }
}

// The files of one side that follow a key of the other with the same text, such as "_labelIds.png".
struct Ending {
  std::string_view text;
  Paths paths, keys;

  int Preference() const {
    return HasWordOf(text, {"color", "colour", "instance", "vis", "parts"}) ? 0
           : HasWordOf(text, {"label", "mask", "seg"})                      ? 2
                                                                            : 1;
  }
};

std::optional<Ending> FindEnding(const Paths& keys, const Paths& paths, size_t prefix_bytes) {
  std::map<std::string_view, Ending> endings;
  size_t most = 0;
  for (const std::string_view path : paths) {
    const std::string_view name = BaseName(path).substr(prefix_bytes);
    for (size_t end = StemOf(name).size(); end > 0 && end < name.size(); --end) {
      const bool is_boundary = !absl::ascii_isalnum(name[end]) ||
                               (absl::ascii_isdigit(name[end - 1]) && !absl::ascii_isdigit(name[end]));
      if (!is_boundary || !std::ranges::binary_search(keys, name.substr(0, end))) continue;
      Ending& ending = endings.try_emplace(name.substr(end), Ending{name.substr(end)}).first->second;
      ending.paths.push_back(path);
      ending.keys.push_back(name.substr(0, end));
      most = std::max(most, ending.paths.size());
      break;
    }
  }
  std::optional<Ending> best;
  for (auto& [text, ending] : endings) {
    const bool is_common =
        ending.paths.size() * 2 > most && ending.paths.size() * 5 >= 3 * std::min(keys.size(), paths.size());
    if (is_common && (!best || ending.Preference() > best->Preference())) best = std::move(ending);
  }
  return best;
}

// A download often holds a split without masks.
Paths InOtherSplits(std::span<const Side> all, const Side& images, const Side& masks) {
  const auto split_of = [](std::string_view path) {
    for (path = ParentOf(path); !path.empty() && SplitHint(BaseName(path)).empty();) path = ParentOf(path);
    return SplitHint(BaseName(path));
  };
  std::set<std::string> taken;
  for (const std::string_view path : images.paths) taken.insert(split_of(path));
  Paths others;
  for (const Side& side : all) {
    if (&side == &images || &side == &masks || taken.contains("")) continue;
    std::ranges::copy_if(side.paths, std::back_inserter(others), [&](std::string_view path) {
      return !split_of(path).empty() && !taken.contains(split_of(path));
    });
  }
  return others;
}

}  // namespace

std::vector<std::string> WordsOf(std::string_view name) {
  std::vector<std::string> words(1);
  for (size_t i = 0; i < name.size(); ++i) {
    if (!absl::ascii_isalpha(name[i]) ||
        (i > 0 && absl::ascii_isupper(name[i]) && absl::ascii_islower(name[i - 1])))
      words.emplace_back();
    if (absl::ascii_isalpha(name[i])) words.back() += absl::ascii_tolower(name[i]);
  }
  std::erase(words, "");
  return words;
}

bool SuggestsMasks(std::string_view name) {
  const SplitName parts(name);  // Some write "trainannot".
  return HasWordOf(
      absl::StrFormat("%s %s", parts.before, parts.after),
      {"mask", "masks", "gt", "gts", "truth", "groundtruth", "label", "labels", "anno", "annot", "annotation",
       "annotations", "seg", "segm", "segmentation", "segmentations", "semantic", "trimap", "trimaps"});
}

bool SuggestsPhotos(std::string_view name) {
  return HasWordOf(name, {"image", "images", "img", "imgs", "photo", "photos", "rgb", "input", "inputs",
                          "source", "lr", "sat"});
}

bool SuggestsPairs(std::string_view name) {
  return SuggestsMasks(name) ||
         HasWordOf(name, {"depth", "depths", "disparity", "normals", "target", "targets", "input", "inputs",
                          "output", "hr", "lr", "noisy", "blur", "sharp", "edges", "alpha", "matte", "rgb",
                          "thermal"});
}

bool AreAlikeButForSplit(std::string_view a, std::string_view b) {
  const SplitName x(a), y(b);
  return x.before == y.before && x.after == y.after && x.word.empty() == y.word.empty();
}

std::string Mirror::Purpose(std::string_view files) const {
  return absl::StrFormat("To pair %s%s", files,
                         left_out == 0 ? "" : ", without " + Quantity(left_out, "other image"));
}

Mirror JoinMirrors(Mirror mirror, const Mirror& other) {
  const auto name_of = [](const auto& option) { return option.second.substr(0, option.second.find('=')); };
  if (mirror.patterns[0] == other.patterns[0] &&
      std::ranges::count(mirror.patterns, name_of(other.patterns.back()), name_of) == 0) {
    mirror.patterns.push_back(other.patterns.back());
    mirror.left_out -= std::min(mirror.left_out, other.paired);
  }
  if (other.holds_masks && !std::exchange(mirror.holds_masks, true)) mirror.example = other.example;
  return mirror;
}

std::optional<Mirror> FindMirror(const Side& images, const Side& others, std::span<const Side> all,
                                 const Names& classes) {
  if (images.paths.empty() || others.paths.empty()) return std::nullopt;
  const std::string_view suffix = SharedSuffix(images.paths);
  std::string_view prefix = SharedPrefix(images.paths), other_prefix = SharedPrefix(others.paths);
  if (prefix == other_prefix || prefix.size() + suffix.size() >= StemOfFile(images.paths[0]).size())
    prefix = other_prefix = "";
  Paths keys;
  for (const std::string_view path : images.paths) {
    const std::string_view stem = StemOfFile(path).substr(prefix.size());
    keys.push_back(stem.substr(0, stem.size() - std::min(stem.size(), suffix.size())));
  }
  const Paths unsorted_keys = keys;
  std::ranges::sort(keys);
  const std::optional<Ending> ending = FindEnding(keys, others.paths, other_prefix.size());
  if (!ending) return std::nullopt;

  const std::string_view image =
      images.paths[std::ranges::find(unsorted_keys, ending->keys[0]) - unsorted_keys.begin()];
  const std::string added = absl::StrFormat("%s %s %s", others.name, other_prefix, StemOf(ending->text));
  const bool is_lossless = !IsOneOf(ExtensionOf(ending->text), {"jpg", "jpeg"});
  const bool is_other_format = is_lossless && ExtensionOf(image) != ExtensionOf(ending->text);
  // Names that differ in front, as those of two cities do, say less.
  const bool are_distinctive = ending->keys.size() > 1 && prefix == other_prefix && !AreCounters(keys),
             suggests_masks = SuggestsMasks(added);
  // With a third folder, these are rather classes. So are with_mask and without_mask.
  const auto is_half = [&](const Side& side) {
    return std::ranges::count(all, false, [](const Side& each) { return SuggestsMasks(each.name); }) == 2 &&
           IsOneOf(AsciiLower(side.name), {"b", "low"});
  };
  const bool is_named_as_pair =
      is_half(images) || is_half(others) ||
      (!SuggestsMasks(images.name) && (SuggestsPairs(images.name) || SuggestsPairs(added)));
  const bool has_suffix = StemOf(ending->text) != suffix;
  Mirror mirror{
      .example = Printable(image) + " and " + Printable(ending->paths[0]),
      .image = image,
      .paired = ending->paths.size(),
      .is_suspect = are_distinctive || is_named_as_pair || (is_other_format && ending->keys.size() > 2),
      .holds_masks = suggests_masks && is_lossless && !SuggestsMasks(images.name) &&
                     (are_distinctive || has_suffix || (is_other_format && SuggestsPhotos(images.name))),
      .has_suffix = has_suffix};

  const Paths unpaired = InOtherSplits(all, images, others);
  for (const Side& side : all) mirror.left_out += side.paths.size();
  mirror.left_out -= images.paths.size() + mirror.paired + unpaired.size();
  Names splits;
  const std::string image_folders = DescribeFolders(images.paths, classes, [&](const Names& names) {
    if (names.size() > 1 || !unpaired.empty()) splits = names;
    return !splits.empty();
  });
  const std::string other_folders =
      DescribeFolders(ending->paths, image_folders.find("{class}") == std::string::npos ? Names() : classes,
                      [&](const Names& names) { return std::ranges::includes(splits, names); });
  std::vector<std::string> words = WordsOf(added);
  words.erase(std::unique(words.begin(), words.end()), words.end());
  const std::string field =
      suggests_masks || (is_other_format && !SuggestsPairs(added)) ? "mask" : absl::StrJoin(words, "_");
  mirror.patterns.emplace_back(
      "files", image_folders + Pattern::Quote(prefix) + "{key}" + Pattern::Quote(suffix) + ".*");
  if (!unpaired.empty())
    mirror.patterns.emplace_back("files",
                                 DescribeFolders(unpaired, {}, [](const Names&) { return true; }) + "*");
  mirror.patterns.emplace_back("field", (field.empty() ? "other" : field) + "=" + other_folders +
                                            Pattern::Quote(other_prefix) + "{key}" +
                                            Pattern::Quote(ending->text));
  return mirror;
}

}  // namespace shardpack
