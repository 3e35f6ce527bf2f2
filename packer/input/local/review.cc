#include "packer/input/local/review.h"

#include "absl/strings/str_replace.h"
#include "common/base/text.h"
#include "common/format/fields.h"
#include "packer/input/local/layout/mirror.h"

namespace shardpack {
namespace {

// Masks, depth maps and the like come in a few folders, and comparing all pairs of many would take long.
constexpr size_t kMostSides = 8;
constexpr size_t kFewestForOneEach = 8;

// The part of a path below its last folder of this name. Empty if there is none.
std::string_view Below(std::string_view path, std::string_view name) {
  std::string_view folder = ParentOf(path);
  while (!folder.empty() && BaseName(folder) != name) folder = ParentOf(folder);
  return folder.empty() ? "" : path.substr(folder.size() + 1);
}

class Review {
 public:
  Review(const Draft& draft, const std::vector<std::string>& classes, const Inventory& inventory,
         const InputOptions& options, const InputContext& context)
      : draft_(draft),
        classes_(classes),
        inventory_(inventory),
        options_(options),
        context_(context),
        is_guessed_(options.files.empty() && options.layout == Layout::kAuto),
        has_rows_(draft.patterns.empty()) {
    for (const auto& [name, split] : draft.splits) {
      for (const auto& [folder, shown] : split.class_folders) class_folders_.insert(folder);
    }
  }

  absl::Status Run() const {
    if (!has_rows_) {
      RETURN_IF_ERROR(CheckPairing());
      if (options_.pairs != false && options_.layout != Layout::kClasses) RETURN_IF_ERROR(CheckMirrors());
      for (const auto& [name, split] : draft_.splits) {
        if (!WarnOfJoinedSplits(split) && is_guessed_) WarnOfDeepClasses(split);
      }
      WarnOfIgnoredFiles();
    }
    for (const auto& [name, split] : draft_.splits) ReportMissingMasks(split);
    WarnOfClassCount(draft_.splits.begin()->second);
    return absl::OkStatus();
  }

 private:
  template <typename Visit>
  void ForEachSample(const Visit& visit) const {
    for (const auto& [name, split] : draft_.splits) {
      for (const Catalog::Entry& sample : split.catalog.entries())
        visit(sample, inventory_.files[split.catalog.Members(sample)[0].file]);
    }
  }

  bool HasField(Field::Role role) const {
    for (size_t field = 0; field < draft_.fields.size(); ++field) {
      if (draft_.fields[field].role == role) return true;
    }
    return false;
  }

  absl::Status CheckPairing() const {
    const bool has_masks = HasField(Field::Role::kMask), has_sidecars = HasField(Field::Role::kOther);
    if (!options_.image_tree.empty() && !has_masks && !has_sidecars) {
      return InvalidArgument(
          "%s paired nothing: no folder holds both '%s' and '%s', with files that are named alike.%s",
          context_.spell("trees"), Printable(options_.image_tree), Printable(options_.mask_tree),
          context_.invocation.Offer("To go by what the source holds", {}, {"trees"}));
    }
    if (options_.pairs == true && !has_masks) {
      context_.log(absl::StrFormat(
          "warning: %s paired nothing, since no image has a mask such as x.png or x_mask.png beside it; "
          "describe other names with %s and %s",
          context_.spell("pairs", "yes"), context_.spell("files"), context_.spell("field")));
    }
    if (options_.sidecars == true && !has_sidecars)
      context_.log("warning: " + context_.spell("sidecars", "yes") +
                   " paired nothing, since no image has a file such as x.txt beside it");
    return absl::OkStatus();
  }

  // Images and what belongs to them may have become two classes, may lie in two sources, or may share a
  // folder.
  absl::Status CheckMirrors() const {
    std::map<std::string, Side> by_class, by_root, by_word;
    const bool compares_classes = class_folders_.size() <= kMostSides && options_.labels.classes.empty();
    const bool compares_roots = inventory_.roots.size() <= kMostSides && inventory_.roots.size() > 1;
    const auto last_word = [](const File& file) {
      const std::string_view stem = StemOf(file.name());
      return stem.substr(std::min(stem.find_last_of("_-."), stem.size()));
    };
    bool has_mask_words = false;
    ForEachSample([&](const Catalog::Entry& sample, const File& file) {
      if (!file.is_image || sample.path() != file.path()) return;
      const Root& root = inventory_.roots[file.root];
      if (compares_classes && sample.label != kNoLabel && class_folders_.contains(classes_[sample.label]))
        by_class[classes_[sample.label]].paths.push_back(sample.path());
      if (compares_roots && !root.is_webdataset) by_root[root.name].paths.push_back(sample.path());
      has_mask_words = has_mask_words || SuggestsMasks(last_word(file));
    });
    if (has_mask_words) {
      ForEachSample([&](const Catalog::Entry& sample, const File& file) {
        by_word[SuggestsMasks(last_word(file)) ? "mask" : ""].paths.push_back(sample.path());
      });
    }
    for (std::map<std::string, Side>* sides : {&by_root, &by_class, &by_word}) {
      if (const std::optional<Mirror> mirror = FindLikeliestMirror(*sides, sides == &by_word))
        return Report(*mirror);
    }
    return absl::OkStatus();
  }

  std::optional<Mirror> FindLikeliestMirror(std::map<std::string, Side>& sides, bool keeps_classes) const {
    std::vector<const Side*> ranked;
    for (auto& [name, side] : sides) {
      side.name = name;
      std::ranges::sort(side.paths);
      ranked.push_back(&side);
    }
    // The likeliest photos come first.
    std::ranges::stable_sort(ranked, {}, [](const Side* side) {
      return std::tuple(SuggestsMasks(side->name), !SuggestsPhotos(side->name),
                        !ExtensionOf(side->paths[0]).starts_with("jp"));
    });
    std::optional<Mirror> best;
    for (size_t i = 0; i < ranked.size() && !best; ++i) {
      for (size_t j = i + 1; j < ranked.size(); ++j) {
        // The splits of a dataset often number their images alike.
        if (SplitHint(ranked[i]->name) != SplitHint(ranked[j]->name) && !SuggestsMasks(ranked[j]->name))
          continue;
        Side rest;
        for (const Side* side : ranked) {
          if (side != ranked[i] && side != ranked[j])
            rest.paths.insert(rest.paths.end(), side->paths.begin(), side->paths.end());
        }
        std::optional<Mirror> mirror = FindMirror(
            *ranked[i], *ranked[j], rest, keeps_classes ? class_folders_ : std::set<std::string_view>());
        if (mirror && mirror->is_suspect)
          best = best ? JoinMirrors(*std::move(best), *mirror) : *std::move(mirror);
      }
    }
    return best;
  }

  absl::Status Report(const Mirror& mirror) const {
    if (mirror.holds_masks && is_guessed_) {
      return InvalidArgument(
          "%s look like an image and its mask, but both would become samples; %s packs them so.%s",
          mirror.example, context_.spell("pairs", "no"),
          context_.invocation.Offer("To pair them", mirror.patterns));
    }
    context_.log(absl::StrFormat(
        "warning: files such as %s mirror each other by name, and become samples of their own; if that is "
        "right, %s says so.%s",
        mirror.example, context_.spell("pairs", "no"),
        context_.invocation.OfferInstead("To pair them", mirror.patterns)));
    return absl::OkStatus();
  }

  // Offers the patterns that were used, with other folders in place of {class}.
  std::string OfferWith(std::string_view purpose, const std::string& folders) const {
    Invocation::Options patterns = draft_.patterns;
    int changes = 0;
    for (auto& [option, text] : patterns) changes += absl::StrReplaceAll({{"{class}/", folders}}, &text);
    return changes == 0 ? "" : context_.invocation.OfferInstead(purpose, patterns);
  }

  bool WarnOfJoinedSplits(const Split& split) const {
    std::map<std::string, std::string_view> examples;
    bool lie_in_classes = true;
    std::string_view last = "/";
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      if (std::exchange(last, ParentOf(sample.path())) == ParentOf(sample.path())) continue;
      std::string_view folder = last;
      while (!folder.empty() &&
             (SplitOrder(BaseName(folder)) == kNoSplit || class_folders_.contains(BaseName(folder))))
        folder = ParentOf(folder);
      if (folder.empty()) continue;
      examples.try_emplace(SplitHint(BaseName(folder)), folder);
      lie_in_classes &= class_folders_.contains(BaseName(ParentOf(folder)));
    }
    if (examples.size() < 2) return false;
    context_.log(absl::StrFormat(
        "warning: %s and %s go into one dataset, though they are named like splits; {split} in %s keeps them "
        "apart.%s",
        Printable(examples.begin()->second), Printable(examples.rbegin()->second), context_.spell("files"),
        lie_in_classes && split.name.empty() ? OfferWith("For splits", "{class}/{split}/") : ""));
    return true;
  }

  void WarnOfDeepClasses(const Split& split) const {
    if (split.class_folders.empty() || !options_.labels.classes.empty()) return;
    std::set<std::string_view> inner;
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      if (sample.label == kNoLabel) return;
      const std::string_view below = Below(sample.path(), classes_[sample.label]);
      if (ParentOf(below).empty()) return;
      inner.insert(TopOf(below));
    }
    if (inner.size() < 2) return;
    context_.log(absl::StrFormat(
        "warning: the class folders of %s, such as '%s', hold only folders, such as '%s'; if they are the "
        "classes all the same, %s says so.%s",
        split.shown, Printable(split.class_folders.begin()->first), Printable(*inner.begin()),
        context_.spell("layout", "classes"),
        OfferWith("If the inner folders are the classes", "*/{class}/")));
  }

  void WarnOfClassCount(const Split& split) const {
    if (!context_.known_classes.empty() || !options_.labels.classes.empty() ||
        !draft_.declared_classes.empty())
      return;
    std::set<int32_t> labels;
    uint64_t labelled = 0;
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      labelled += sample.label != kNoLabel;
      if (sample.label != kNoLabel) labels.insert(sample.label);
    }
    const bool has_one = classes_.size() == 1 && labelled > 0;
    if (split.rows || (!has_one && (labelled < kFewestForOneEach || labels.size() * 10 < labelled * 8)))
      return;
    const std::string doubt =
        has_one
            ? absl::StrFormat("warning: all of %s has one class, '%s'", split.shown, Printable(classes_[0]))
            : absl::StrFormat("warning: %s has %s for %s, nearly one for each", split.shown,
                              Quantity(labels.size(), "class", "classes"), Quantity(labelled, "sample"));
    if (!split.class_folders.empty()) {
      return context_.log(doubt + "." + OfferWith("If the folders are no classes", "*/"));
    }
    const bool has_table = has_rows_ || !options_.labels.files.empty();
    context_.log(doubt + "." +
                 (has_table ? context_.invocation.OfferInstead("To keep the values as a column",
                                                               {{"label_column", "none"}})
                            : ""));
  }

  void WarnOfIgnoredFiles() const {
    const auto is_used = [](const File& file) {
      return file.fate == Fate::kUsed || file.fate == Fate::kReplaced;
    };
    const uint64_t used = std::ranges::count_if(inventory_.files, is_used);
    if (used * 2 >= inventory_.files.size()) return;
    context_.log(absl::StrFormat(
        "warning: only %s of the source's %s are packed; the summary names the others, and %s and %s can "
        "describe them",
        FormatCount(used), Quantity(inventory_.files.size(), "file"), context_.spell("files"),
        context_.spell("field")));
  }

  void ReportMissingMasks(const Split& split) const {
    Examples without;
    bool has_masks = false;
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      std::optional<uint32_t> waiting;
      for (const auto& [file, number] : split.catalog.Members(sample)) {
        const Field& field = draft_.fields[number];
        has_masks |= field.role == Field::Role::kMask;
        if (field.role == Field::Role::kMask) waiting.reset();
        if (field.role != Field::Role::kImage || !WithoutFrame(field.name).empty()) continue;
        if (waiting) without.Add(inventory_.files[*waiting].path());
        waiting = file;
      }
      if (waiting) without.Add(inventory_.files[*waiting].path());
    }
    if (has_masks && without.count() > 0)
      context_.log(absl::StrFormat("%s: packing %s without a mask: %s", split.shown,
                                   Quantity(without.count(), "image"), without.List()));
    if (!has_masks && HasField(Field::Role::kMask))
      context_.log(split.shown + " has no masks, unlike another split");
  }

  const Draft& draft_;
  const std::vector<std::string>& classes_;
  const Inventory& inventory_;
  const InputOptions& options_;
  const InputContext& context_;
  const bool is_guessed_, has_rows_;
  std::set<std::string_view> class_folders_;
};

}  // namespace

absl::Status ReviewSamples(const Draft& draft, const std::vector<std::string>& classes,
                           const Inventory& inventory, const InputOptions& options,
                           const InputContext& context) {
  return Review(draft, classes, inventory, options, context).Run();
}

}  // namespace shardpack
