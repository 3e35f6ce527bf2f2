#include "packer/input/local/review/doubtful_classes.h"

#include "absl/strings/str_replace.h"
#include "common/base/text.h"
#include "packer/input/local/layout/mirror.h"

namespace shardpack {
namespace {

constexpr size_t kFewestForOneEach = 8, kMostEmptyClasses = 10;

// The part of a path below its last folder of this name. Empty if there is none.
std::string_view Below(std::string_view path, std::string_view name) {
  std::string_view folder = ParentOf(path);
  while (!folder.empty() && BaseName(folder) != name) folder = ParentOf(folder);
  return folder.empty() ? "" : path.substr(folder.size() + 1);
}

class ClassDoubts {
 public:
  explicit ClassDoubts(const Outcome& outcome)
      : outcome_(outcome),
        splits_(outcome.draft.splits),
        classes_(outcome.classes),
        context_(outcome.context),
        folders_(outcome.ClassFolders()) {}

  void Run() const {
    bool has_joined_splits = false;
    for (const auto& [name, split] : splits_)
      has_joined_splits |= !outcome_.IsFromRows() && WarnOfJoinedSplits(split);
    if (!outcome_.options.labels.classes.empty() || !outcome_.draft.declared_classes.empty()) return;
    if (outcome_.IsGuessed() && !folders_.empty() && !has_joined_splits) {
      WarnOfNames();
      WarnOfInnerFolders();
    }
    // A dry run sees only the first rows.
    if (context_.known_classes.empty() && !splits_.begin()->second.rows) WarnOfCount(splits_.begin()->second);
  }

 private:
  // Offers the patterns that were used, with other folders in place of {class}.
  std::string OfferWith(std::string_view purpose, const std::string& folders) const {
    Invocation::Options patterns = outcome_.draft.patterns;
    int changes = 0;
    for (auto& [option, text] : patterns) changes += absl::StrReplaceAll({{"{class}/", folders}}, &text);
    return changes == 0 ? "" : context_.invocation.OfferInstead(purpose, patterns);
  }

  void WarnOfFolders(const std::string& doubt, const std::string& offer) const {
    context_.log(absl::StrFormat("warning: %s; if the classes are right all the same, %s says so.%s", doubt,
                                 context_.spell("layout", "classes"), offer));
  }

  bool WarnOfJoinedSplits(const Split& split) const {
    std::map<std::string, std::string_view> examples;
    bool lie_in_classes = true;
    std::string_view last = "/";
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      if (std::exchange(last, ParentOf(sample.path())) == ParentOf(sample.path())) continue;
      std::string_view folder = last;
      while (!folder.empty() &&
             (SplitOrder(BaseName(folder)) == kNoSplit || folders_.contains(BaseName(folder))))
        folder = ParentOf(folder);
      if (folder.empty()) continue;
      examples.try_emplace(SplitHint(BaseName(folder)), folder);
      lie_in_classes &= folders_.contains(BaseName(ParentOf(folder)));
    }
    if (examples.size() < 2) return false;
    context_.log(absl::StrFormat(
        "warning: %s and %s go into one dataset, though they are named like splits; {split} in %s keeps them "
        "apart.%s",
        Printable(examples.begin()->second), Printable(examples.rbegin()->second), context_.spell("files"),
        lie_in_classes && split.name.empty() ? OfferWith("For splits", "{class}/{split}/") : ""));
    return true;
  }

  void WarnOfNames() const {
    const auto is_split = [](std::string_view name) {
      const std::vector<std::string> words = WordsOf(name);
      return !words.empty() && !SplitHint(words[0]).empty();
    };
    const auto is_part = [](std::string_view name) {
      const std::vector<std::string> words = WordsOf(name);
      return !words.empty() && IsDigits(name.substr(name.size() - 1)) &&
             IsOneOf(words.back(), {"part", "batch", "shard", "chunk", "fold", "images", "split", "subset"});
    };
    const bool are_splits = std::ranges::all_of(folders_, is_split);
    if (folders_.size() < 2 || (!are_splits && !std::ranges::all_of(folders_, is_part))) return;
    WarnOfFolders(
        absl::StrFormat("the classes, such as '%s' and '%s', are named like %s", Printable(*folders_.begin()),
                        Printable(*folders_.rbegin()), are_splits ? "splits" : "the parts of a download"),
        are_splits && splits_.contains("") ? OfferWith("If they are splits", "{split}/")
                                           : OfferWith("If the folders are no classes", "*/"));
  }

  void WarnOfInnerFolders() const {
    // The folders within each class folder. An empty name stands for its own images.
    std::map<std::string_view, std::set<std::string_view>> contents;
    for (const auto& [name, split] : splits_) {
      for (const Catalog::Entry& sample : split.catalog.entries()) {
        if (sample.label == kNoLabel) continue;
        const std::string_view below = Below(sample.path(), classes_[sample.label]);
        contents[classes_[sample.label]].insert(ParentOf(below).empty() ? "" : TopOf(below));
      }
    }
    std::set<std::string_view> inner;
    for (const auto& [name, folders] : contents) {
      inner.insert(folders.begin(), folders.end());
      if (folders.size() < 2 || !std::ranges::includes(folders_, folders)) continue;
      return WarnOfFolders(absl::StrFormat("the class folder '%s' holds only folders that are named as other "
                                           "classes are, such as '%s', so it may be a copy of them",
                                           Printable(name), Printable(*folders.begin())),
                           "");
    }
    if (inner.size() < 2 || inner.contains("")) return;
    WarnOfFolders(
        absl::StrFormat("the class folders, such as '%s', hold only folders, such as '%s'",
                        Printable(contents.begin()->first), Printable(*contents.begin()->second.begin())),
        OfferWith("If the inner folders are the classes", "*/{class}/"));
  }

  void WarnOfCount(const Split& split) const {
    std::set<int32_t> labels;
    uint64_t labelled = 0;
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      labelled += sample.label != kNoLabel;
      if (sample.label != kNoLabel) labels.insert(sample.label);
    }
    const bool has_table = outcome_.IsFromRows() || !outcome_.options.labels.files.empty();
    const std::string count = Quantity(labels.size(), "class", "classes");
    std::string doubt;
    if (labels.size() == 1 && (classes_.size() == 1 || labelled > 1)) {
      doubt =
          absl::StrFormat("all of %s has one class, '%s'", split.shown, Printable(classes_[*labels.begin()]));
    } else if (labelled >= kFewestForOneEach && labels.size() * 10 >= labelled * 8) {
      doubt = absl::StrFormat("%s has %s for %s, nearly one for each", split.shown, count,
                              Quantity(labelled, "sample"));
    } else if (has_table && labelled > 0 && classes_.size() > 2 * labels.size() + kMostEmptyClasses) {
      doubt = absl::StrFormat("%s has samples of %s, but its numbers make %s", split.shown, count,
                              FormatCount(classes_.size()));
    } else {
      return;
    }
    std::string offer;
    if (split.class_folders.empty() && has_table) {
      offer = context_.invocation.OfferInstead("To keep the values as a column", {{"label_column", "none"}});
    } else if (labels.size() > 1 || classes_.size() == 1) {
      offer = OfferWith("If the folders are no classes", "*/");
    }
    context_.log("warning: " + doubt + "." + offer);
  }

  const Outcome& outcome_;
  const std::map<std::string, Split, TrainingFirst>& splits_;
  const std::vector<std::string>& classes_;
  const InputContext& context_;
  const std::set<std::string_view> folders_;
};

}  // namespace

void WarnOfDoubtfulClasses(const Outcome& outcome) { ClassDoubts(outcome).Run(); }

}  // namespace shardpack
