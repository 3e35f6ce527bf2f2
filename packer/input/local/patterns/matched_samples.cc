#include "packer/input/local/patterns/matched_samples.h"

#include "common/base/text.h"
#include "common/format/index.h"
#include "packer/input/local/layout/places.h"

namespace shardpack {
namespace {

using Sample = FileMatches::Sample;
using Pair = FileMatches::Pair;

class SampleAdder {
 public:
  SampleAdder(const FileMatches& matches, const SampleTarget& target, Inventory& inventory, Draft& draft)
      : matches_(matches), target_(target), inventory_(inventory), files_(inventory.files), draft_(draft) {}

  void Run() {
    for (const uint32_t file : matches_.field_files()) {
      if (files_[file].is_image) files_[file].fate = Fate::kMaskAlone;
    }
    std::vector<uint32_t> group;
    for (uint32_t sample = 0; sample < matches_.samples().size(); ++sample) {
      if (std::ranges::binary_search(matches_.field_files(), matches_.samples()[sample].file)) continue;
      const bool joins = target_.as_clips && !group.empty() &&
                         ParentOf(FileOf(sample).path()) == ParentOf(FileOf(group[0]).path());
      if (!joins && !group.empty()) Add(std::exchange(group, {}));
      group.push_back(sample);
    }
    if (!group.empty()) Add(std::move(group));
  }

 private:
  const File& FileOf(uint32_t sample) const { return files_[matches_.samples()[sample].file]; }

  // One image, or the frames of a clip.
  void Add(std::vector<uint32_t> group) {
    std::ranges::sort(group, NaturalLess, [&](uint32_t sample) { return FileOf(sample).name(); });
    const Sample& first = matches_.samples()[group[0]];
    Split& split = target_.split_of(first);
    members_.clear();
    for (size_t frame = 0; frame < group.size(); ++frame)
      AddMembers(group[frame], target_.as_clips ? absl::StrFormat("%06d.", frame) : "");
    if (members_.size() > group.size()) split.needs_labels = false;
    std::string_view path = files_[first.file].path();
    if (target_.as_clips) {
      path = ParentOf(path);
      if (target_.holds_only_frames(path) && !ParentOf(path).empty()) path = ParentOf(path);
      path = inventory_.paths.View(path.empty() ? inventory_.roots[files_[first.file].root].name : path);
    }
    split.catalog.Add(path, LabelOf(first, split), members_);
  }

  int32_t LabelOf(const Sample& sample, Split& split) {
    const std::string name = target_.sole_class ? *target_.sole_class : matches_.ValueOf(sample, kClassName);
    if (!name.empty()) {
      split.class_folders.try_emplace(name, split.shown);
      return draft_.labels.Number({LabelName::Kind::kFolder, name});
    }
    for (const auto& [file, field] : members_) {
      if (files_[file].number >= 0 && draft_.fields[field].name == "cls")
        return draft_.labels.Number({LabelName::Kind::kPosition, std::to_string(files_[file].number)});
    }
    return kNoLabel;
  }

  Field FieldOf(const Pair& pair, const std::string& prefix) const {
    const File& file = files_[pair.file];
    const std::string& name = matches_.patterns().fields[pair.field].name;
    if (name == FieldPattern::kByEnding)
      return {Field::Role::kOther,
              prefix + AsFieldName(file.name().substr(file.name().size() - pair.ending_bytes))};
    if (name == FieldPattern::kMask) return {Field::Role::kMask, prefix + "mask."};
    if (file.is_image)
      return {Field::Role::kImage, prefix + std::string(HasImageExtension(name) ? StemOf(name) : name) + "."};
    const std::string extension = AsFieldName(ExtensionOf(file.name()));
    const bool is_whole = extension.empty() || name.find('.') != std::string::npos ||
                          IsOneOf(name, {extension, "txt", "json", "cls"});
    return {Field::Role::kOther, prefix + name + (is_whole ? "" : "." + extension)};
  }

  // If two files map to the same field, the second is skipped and reported later.
  void AddMembers(uint32_t sample, const std::string& prefix) {
    const auto first = std::ssize(members_);
    const auto add = [&](uint32_t file, const Field& field) {
      const uint32_t number = draft_.fields.Number(field);
      if (std::any_of(members_.begin() + first, members_.end(),
                      [&](const auto& member) { return member.field == number; }))
        return;
      members_.push_back({file, number});
      files_[file].fate = Fate::kUsed;
    };
    const File& main = FileOf(sample);
    add(matches_.samples()[sample].file,
        main.is_image ? Field{Field::Role::kImage, prefix}
                      : Field{Field::Role::kOther, prefix + AsFieldName(ExtensionOf(main.name()))});
    const std::vector<Pair>& pairs = matches_.pairs();
    for (auto pair = std::ranges::lower_bound(pairs, sample, {}, &Pair::sample);
         pair != pairs.end() && pair->sample == sample; ++pair)
      add(pair->file, FieldOf(*pair, prefix));
    // A mask belongs to the last image before it.
    std::ranges::sort(members_.begin() + first + 1, members_.end(), {}, [&](const Catalog::Member& member) {
      return std::pair(draft_.fields[member.field].role == Field::Role::kImage, member.file);
    });
  }

  const FileMatches& matches_;
  const SampleTarget& target_;
  Inventory& inventory_;
  std::deque<File>& files_;
  Draft& draft_;
  std::vector<Catalog::Member> members_;
};

// Each pattern must have found something, since a slip in one would otherwise cost a whole pack.
absl::Status CheckAllUsed(const FileMatches& matches, std::span<const uint32_t> files,
                          const Inventory& inventory, const InputContext& context) {
  Examples present;
  std::string_view folder = "/";
  for (const uint32_t number : files) {
    const File& file = inventory.files[number];
    const Root& root = inventory.roots[file.root];
    if (file.is_image && std::exchange(folder, TopOf(ParentOf(file.path()))) != TopOf(ParentOf(file.path())))
      present.Add(JoinPath(root.wrapper, root.Inner(file.path())));
  }
  const Patterns& patterns = matches.patterns();
  for (uint32_t i = 0; i < patterns.files.size(); ++i) {
    if (std::ranges::count(matches.samples(), i, &Sample::pattern) > 0) continue;
    return InvalidArgument(
        "no file matches %s '%s'; patterns start within the source, which has paths like %s.%s",
        context.spell("files"), Printable(patterns.files[i].text()), present.List(),
        context.invocation.Offer("To see the patterns that would be chosen",
                                 {{"dry_run", context.spell.keywords ? "yes" : ""}}, {"files", "field"}));
  }
  for (uint32_t i = 0; i < patterns.fields.size(); ++i) {
    const auto name_of = [&](const Pair& pair) -> const std::string& {
      return patterns.fields[pair.field].name;
    };
    if (std::ranges::count(matches.pairs(), patterns.fields[i].name, name_of) > 0) continue;
    return InvalidArgument(
        "%s '%s' paired nothing, not even with %s; its placeholders must stand for the same text as "
        "in %s, and the source has paths like %s",
        context.spell("field"), Printable(patterns.fields[i].name + "=" + patterns.fields[i].pattern.text()),
        Printable(inventory.files[matches.samples()[0].file].path()), context.spell("files"), present.List());
  }
  return absl::OkStatus();
}

}  // namespace

void AddMatchedSamples(const FileMatches& matches, const SampleTarget& target, Inventory& inventory,
                       Draft& draft) {
  SampleAdder(matches, target, inventory, draft).Run();
}

absl::Status AddPatternSamples(const InputOptions& options, Inventory& inventory, Draft& draft,
                               const InputContext& context) {
  ASSIGN_OR_RETURN(Patterns patterns, Patterns::Parse(options.files, options.fields));
  patterns.are_users = true;
  std::vector<uint32_t> files;
  for (const Root& root : inventory.roots) {
    SortFiles(root, inventory);
    for (const auto& [path, status] : root.bare_folders) {
      if (!status.ok()) context.log("warning: going on without a folder: " + Message(status));
    }
    for (uint32_t i = root.first_file; i < root.end_file; ++i) {
      if (inventory.files[i].fate == Fate::kOpen || inventory.files[i].fate == Fate::kNoImage)
        files.push_back(i);
    }
  }
  ASSIGN_OR_RETURN(const FileMatches matches, FileMatches::Find(patterns, files, inventory));
  RETURN_IF_ERROR(CheckAllUsed(matches, files, inventory, context));
  for (const uint32_t file : files) inventory.files[file].fate = Fate::kUnmatched;

  std::set<std::string> split_names;
  for (const Sample& sample : matches.samples()) split_names.insert(matches.ValueOf(sample, kSplitName));
  const std::map<std::string, std::string> datasets = NameSplitDatasets(split_names);
  const auto split_of = [&](const Sample& sample) -> Split& {
    const Root& root = inventory.roots[inventory.files[sample.file].root];
    const std::string given = matches.ValueOf(sample, kSplitName);
    const std::string& name = given.empty() ? root.split : datasets.at(given);
    const auto [split, is_new] = draft.splits.try_emplace(name);
    if (is_new)
      split->second = {
          .name = name, .shown = Printable(JoinPath(root.location, given)), .needs_labels = false};
    return split->second;
  };
  const auto holds_only_frames = [&](std::string_view folder) {
    return !patterns.fields.empty() && IsImageTreeName(BaseName(folder));
  };
  AddMatchedSamples(matches, {split_of, std::nullopt, options.layout == Layout::kClips, holds_only_frames},
                    inventory, draft);
  for (const std::string& text : options.files) draft.patterns.emplace_back("files", text);
  for (const std::string& text : options.fields) draft.patterns.emplace_back("field", text);
  return absl::OkStatus();
}

std::map<std::string, std::string> NameSplitDatasets(const std::set<std::string>& names) {
  std::map<std::string, int> hints;
  for (const std::string& name : names) ++hints[SplitHint(name)];
  std::map<std::string, std::string> datasets;
  for (const std::string& name : names) {
    const std::string hint = SplitHint(name);
    datasets[name] = !hint.empty() && hints[hint] == 1 ? hint : AsFieldName(name);
    std::ranges::replace(datasets[name], '.', '_');
  }
  return datasets;
}

}  // namespace shardpack
