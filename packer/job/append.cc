#include "packer/job/append.h"

#include <algorithm>
#include <array>
#include <map>
#include <optional>
#include <set>

#include "absl/strings/str_split.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/codec/jpeg_rewrite.h"
#include "common/dataset/sample_reads.h"
#include "common/format/sample_metadata.h"
#include "packer/input/local/files/roots.h"
#include "packer/job/returning.h"

namespace shardpack {
namespace {

// A repeat is a sample whose source path the dataset already has. Since the order is shuffled, comparing the
// first few says enough about all of them.
constexpr uint64_t kRepeatsCompared = 64;

// A position in the input, and the id of the dataset's sample with the same path.
using Repeat = std::pair<uint64_t, uint64_t>;

// What follows the first folder that has the name of a root, or "" if there is no such folder.
std::string_view BelowRoot(std::string_view path, const std::set<std::string, std::less<>>& root_names) {
  for (size_t slash = path.find('/'); slash != std::string_view::npos; slash = path.find('/')) {
    const std::string_view folder = path.substr(0, slash);
    path.remove_prefix(slash + 1);
    if (root_names.contains(folder)) return path;
  }
  return {};
}

// The folders that one path has before the other, or "" if they are equal; nothing if they differ otherwise.
std::optional<std::string_view> ExtraFolders(std::string_view a, std::string_view b) {
  if (a.size() < b.size()) std::swap(a, b);
  const std::string_view extra = a.substr(0, a.size() - b.size());
  if (!a.ends_with(b) || !(extra.empty() || extra.ends_with('/'))) return std::nullopt;
  return extra;
}

// Repeats by their ExtraFolders. A path starts with its root's name only if several roots were packed
// together, so one file can have different paths in two packs.
using RepeatGroups = std::map<std::string, std::vector<Repeat>>;

absl::StatusOr<RepeatGroups> FindRepeats(StoredDataset& dataset, const InputSplit& split,
                                         Selection::Run range, const std::vector<std::string>& roots) {
  ASSIGN_OR_RETURN(const std::vector<Root> named, NameRoots(roots));
  std::set<std::string, std::less<>> root_names;
  for (const Root& root : named) root_names.insert(root.name);
  const auto forms = [&](std::string_view path) { return std::array{path, BelowRoot(path, root_names)}; };
  std::vector<std::pair<uint64_t, uint64_t>> by_hash;
  by_hash.reserve(range.end - range.begin);
  for (uint64_t position = range.begin; position < range.end; ++position) {
    for (const std::string_view form : forms(split.source_path(position))) {
      if (!form.empty()) by_hash.emplace_back(Hash(form), position);
    }
  }
  std::sort(by_hash.begin(), by_hash.end());
  RepeatGroups groups;
  for (size_t shard = 0; shard < dataset.manifest().shards.size(); ++shard) {
    ASSIGN_OR_RETURN(const std::vector<std::string> paths, dataset.SourcePaths(shard));
    for (size_t i = 0; i < paths.size(); ++i) {
      for (const std::string_view form : forms(paths[i])) {
        const uint64_t hash = Hash(form);
        auto at = std::lower_bound(by_hash.begin(), by_hash.end(), std::pair(hash, uint64_t{0}));
        for (; at != by_hash.end() && at->first == hash; ++at) {
          if (const auto extra = ExtraFolders(split.source_path(at->second), paths[i]))
            groups[std::string(*extra)].emplace_back(at->second, dataset.first_id(shard) + i);
        }
      }
    }
  }
  for (auto& [extra, repeats] : groups) {
    std::sort(repeats.begin(), repeats.end());
    repeats.erase(std::unique(repeats.begin(), repeats.end()), repeats.end());
  }
  return groups;
}

// A sample is compared by its largest file, so that a new label or caption does not make it another sample.
std::string_view MainContent(const TarSample& sample) {
  const std::vector<MemberRecord>& members = sample.record.members;
  const bool has_long_name = std::any_of(members.begin(), members.end(), [](const MemberRecord& member) {
    return member.field == kMetadataField;
  });
  std::string_view largest;
  for (const MemberRecord& member : members) {
    if (member.field == (has_long_name ? kMetadataField : kShortMetadataField) || member.field == "cls")
      continue;
    if (member.bytes > largest.size())
      largest = std::string_view(sample.tar).substr(member.offset, member.bytes);
  }
  return largest;
}

// A file is the same whether or not its pack optimised it.
bool IsRewritten(std::string_view a, std::string_view b) {
  return ImageDecoder().Open(a).ok() && ImageDecoder().Open(b).ok() &&
         (RewriteAsSequential(a) == b || RewriteAsSequential(b) == a);
}

struct Comparison {
  std::vector<std::string> same, different;  // Paths.
};

absl::StatusOr<Comparison> CompareRepeats(StoredDataset& dataset, const InputSplit& split,
                                          const std::vector<Repeat>& repeats, int threads) {
  Selection probes;
  for (size_t i = 0; i < repeats.size() && probes.size() < kRepeatsCompared; ++i) {
    if (i == 0 || repeats[i].first != repeats[i - 1].first)
      probes.Add(repeats[i].first, repeats[i].first + 1);
  }
  Comparison comparison;
  const auto compare = [&](uint64_t position, const SampleStream::Item& item, WorkerPool&) -> absl::Status {
    if (IsBadSample(item.sample.status())) return absl::OkStatus();
    RETURN_IF_ERROR(item.sample.status());
    const std::string_view content = MainContent(*item.sample);
    bool same = false;
    auto at = std::lower_bound(repeats.begin(), repeats.end(), Repeat(position, 0));
    for (; !same && at != repeats.end() && at->first == position; ++at) {
      ASSIGN_OR_RETURN(const LoadedSample old, LoadSample(dataset, at->second, {}, false));
      for (const LoadedSample::Field& field : old.fields)
        same |= field.data == content || (ImageFieldRank(field.name) && IsRewritten(field.data, content));
    }
    (same ? comparison.same : comparison.different).emplace_back(split.source_path(position));
    return absl::OkStatus();
  };
  RETURN_IF_ERROR(ReadSelection(split, probes, threads, compare));
  return comparison;
}

// Paths that differ by a root's name count as repeats only if most of those compared have the same content.
absl::StatusOr<std::vector<Repeat>> JoinGroups(StoredDataset& dataset, const InputSplit& split,
                                               const RepeatGroups& groups, int threads) {
  std::vector<Repeat> joined;
  for (const auto& [extra, repeats] : groups) {
    if (!extra.empty()) {
      ASSIGN_OR_RETURN(const Comparison found, CompareRepeats(dataset, split, repeats, threads));
      if (found.same.size() <= found.different.size()) continue;
    }
    joined.insert(joined.end(), repeats.begin(), repeats.end());
  }
  std::sort(joined.begin(), joined.end());
  return joined;
}

// An append changes no sample that the dataset has, so a label that differs would be passed over unseen.
absl::Status WarnOfOtherLabels(StoredDataset& dataset, const InputSplit& split, std::vector<Repeat> repeats,
                               const Log& log) {
  std::ranges::sort(repeats, {}, &Repeat::second);
  Examples changed;
  std::vector<int32_t> labels;
  for (size_t i = 0, loaded = SIZE_MAX; i < repeats.size(); ++i) {
    const auto [position, id] = repeats[i];
    if (const size_t shard = dataset.ShardOf(id); std::exchange(loaded, shard) != shard) {
      ASSIGN_OR_RETURN(labels, dataset.Labels(shard));
    }
    const int32_t label = split.Outline(position).label;
    if (label != kNoLabel && label != labels[id - dataset.first_id(loaded)])
      changed.Add(split.source_path(position));
  }
  if (changed.count() == 0) return absl::OkStatus();
  const std::string shown = dataset.storage().Describe("");
  log(
      absl::StrFormat("warning: the source has another label than %s for %s (%s), and an append changes no "
                      "label; to change them, run: shardpack relabel %s TABLE",
                      shown, Quantity(changed.count(), "sample"), changed.List(), ShellWord(shown)));
  return absl::OkStatus();
}

absl::StatusOr<Selection> WithoutRemoved(StoredDataset& dataset, const InputSplit& split,
                                         const Selection& selection, bool paths_identify,
                                         const PackOptions& options, int threads) {
  if (dataset.manifest().removed() == 0 || options.existing == Existing::kAdd) return selection;
  RemovedNames removed;
  RETURN_IF_ERROR(removed.AddThoseOf(dataset));
  ASSIGN_OR_RETURN(const std::set<uint64_t> gone,
                   FindReturning(removed, split, selection, paths_identify, threads));
  Selection kept;
  Examples passed_over;
  for (const Selection::Run& run : selection.runs()) {
    for (uint64_t position = run.begin; position < run.end; ++position) {
      if (gone.contains(position)) {
        passed_over.Add(split.source_path(position));
      } else {
        kept.Add(position, position + 1);
      }
    }
  }
  if (passed_over.count() > 0) {
    options.log(absl::StrFormat(
        "passing over %s that had been removed from %s: %s; to bring files back, append them alone with %s",
        Quantity(passed_over.count(), "path"), dataset.storage().Describe(""), passed_over.List(),
        options.spell("existing", "add")));
  }
  return kept;
}

std::string Shrinking(const Manifest& manifest, OptionSpelling spell) {
  if (manifest.short_side == 0) return "no " + spell("short_side");
  return absl::StrFormat("%s %s", spell("short_side", std::to_string(manifest.short_side)),
                         spell("quality", std::to_string(manifest.quality)));
}

}  // namespace

const Manifest* LeadingManifest(const Workspace& workspace, const OldOutput& old) {
  const auto& own = old.datasets.at(workspace.only_split()).manifest;
  const Manifest* leading = own.ok() ? &*own : nullptr;
  for (const std::string& split : old.splits) {
    const auto& manifest = old.datasets.at(split).manifest;
    if (!manifest.ok() || (own.ok() && !KeepsLabels(own->classes, manifest->classes))) continue;
    if (leading == nullptr || manifest->classes.size() > leading->classes.size()) leading = &*manifest;
  }
  return leading;
}

bool KeepsLabels(const std::vector<std::string>& before, const std::vector<std::string>& after) {
  return before.size() <= after.size() && std::equal(before.begin(), before.end(), after.begin());
}

absl::Status CheckAppendable(const Workspace& workspace, const OldOutput& old, const std::string& split,
                             const Manifest& described, OptionSpelling spell) {
  const std::string root = Printable(workspace.root()), folder = Printable(JoinPath(workspace.root(), split));
  if (old.owns_splits_file && old.splits.empty()) {
    return Damaged("%s is damaged; restore it from a copy",
                   Printable(JoinPath(workspace.root(), kSplitsName)));
  }
  if (split.empty() && old.owns_splits_file) {
    return InvalidArgument("%s holds splits but the source has none; name the split to add to, such as %s",
                           root, Printable(JoinPath(workspace.root(), old.splits.front())));
  }
  if (!split.empty() && old.datasets.at("").exists())
    return InvalidArgument("the source has splits but %s has none; name one of them as the source", root);
  const OldDataset& dataset = old.datasets.at(split);
  if (!dataset.exists()) return absl::OkStatus();
  if (!dataset.manifest.ok()) {
    return Damaged("cannot append to %s, whose manifest is lost or unusable; 'shardpack index' rebuilds it",
                   folder);
  }
  if (!described.classes.empty() && !KeepsLabels(dataset.manifest->classes, described.classes)) {
    return Mismatch(
        "the classes of the source would change the labels in %s; append without %s, or to one split at a "
        "time",
        folder, spell("classes"));
  }
  const std::string before = Shrinking(*dataset.manifest, spell), now = Shrinking(described, spell);
  if (before != now)
    return InvalidArgument("%s was packed with %s, and these samples would be with %s; use the same", folder,
                           before, now);
  return absl::OkStatus();
}

absl::StatusOr<Selection> SelectNewSamples(const std::string& folder, const InputSplit& split,
                                           const Selection& candidates, const PackOptions& options,
                                           int threads) {
  if (candidates.size() == 0) return candidates;
  const Log& log = options.log;
  const Selection::Run range = candidates.runs().front();
  ASSIGN_OR_RETURN(const auto dataset, StoredDataset::Open(folder, {.log = log}));
  ASSIGN_OR_RETURN(const RepeatGroups groups, FindRepeats(*dataset, split, range, options.input.roots));
  ASSIGN_OR_RETURN(const std::vector<Repeat> repeats, JoinGroups(*dataset, split, groups, threads));
  if (repeats.empty())
    return WithoutRemoved(*dataset, split, candidates, /*paths_identify=*/true, options, threads);
  Selection unseen;
  uint64_t next = range.begin;
  for (const auto& [position, id] : repeats) unseen.Add(std::exchange(next, position + 1), position);
  unseen.Add(next, range.end);

  const std::string has = absl::StrFormat("%s already has %s of the source", Printable(folder),
                                          Quantity(candidates.size() - unseen.size(), "path"));
  std::string evidence;
  Existing existing = options.existing;
  if (existing == Existing::kCompare) {
    ASSIGN_OR_RETURN(const Comparison found, CompareRepeats(*dataset, split, repeats, threads));
    if (!found.same.empty() && !found.different.empty()) {
      return Mismatch(
          "%s, some with the same content (%s) and some with another (%s); add '%s' to keep just what it "
          "has, or '%s' to pack them all again",
          has, Printable(found.same.front()), Printable(found.different.front()),
          options.spell("existing", "skip"), options.spell("existing", "add"));
    }
    existing = found.different.empty() ? Existing::kSkip : Existing::kAdd;
    evidence = absl::StrFormat(", with %s content in the %d compared",
                               found.different.empty() ? "the same" : "other",
                               found.same.size() + found.different.size());
  }
  if (existing == Existing::kSkip) {
    log(absl::StrFormat("%s%s; they are not packed again", has, evidence));
    RETURN_IF_ERROR(WarnOfOtherLabels(*dataset, split, repeats, log));
    return WithoutRemoved(*dataset, split, unseen, /*paths_identify=*/true, options, threads);
  }
  log(absl::StrFormat("warning: %s%s; they are added as further samples, so paths such as %s will repeat",
                      has, evidence, Printable(split.source_path(repeats.front().first))));
  return WithoutRemoved(*dataset, split, candidates, /*paths_identify=*/false, options, threads);
}

absl::StatusOr<std::vector<std::string>> ReadSkippedLines(const std::string& folder) {
  const absl::StatusOr<std::string> text = ReadFile(JoinPath(folder, kSkippedName), 16 * kGiB);
  if (NotFound.Matches(text.status())) return std::vector<std::string>();
  RETURN_IF_ERROR(text.status());
  std::vector<std::string> lines = absl::StrSplit(*text, '\n', absl::SkipEmpty());
  return lines;
}

absl::StatusOr<std::vector<std::string>> FindRetried(const std::string& folder, const InputSplit& split,
                                                     const Selection& selection) {
  ASSIGN_OR_RETURN(std::vector<std::string> lines, ReadSkippedLines(folder));
  std::map<std::string, std::string, std::less<>> by_path;
  for (std::string& line : lines) {
    if (const auto metadata = ParseSampleMetadata(line); metadata.ok())
      by_path[metadata->source_path] = std::move(line);
  }
  std::vector<std::string> retried;
  for (const Selection::Run& run : selection.runs()) {
    for (uint64_t position = run.begin; position < run.end && !by_path.empty(); ++position) {
      if (const auto found = by_path.find(split.source_path(position)); found != by_path.end())
        retried.push_back(found->second);
    }
  }
  return retried;
}

}  // namespace shardpack
