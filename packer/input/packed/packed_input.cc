#include "packer/input/packed/packed_input.h"

#include "common/base/descriptor.h"
#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/input/local/labels/class_file.h"
#include "packer/input/packed/packed_split.h"

namespace shardpack {
namespace {

using Datasets = std::vector<std::shared_ptr<StoredDataset>>;

// By split, in the order in which the sources list them.
absl::StatusOr<std::vector<std::pair<std::string, Datasets>>> OpenBySplit(
    const std::vector<std::string>& folders, const Log& log) {
  std::vector<std::pair<std::string, Datasets>> splits;
  for (const std::string& folder : folders) {
    absl::StatusOr<std::vector<std::string>> names = StoredDataset::ListSplits(folder, {.log = log});
    if (NotFound.Matches(names.status())) names = std::vector<std::string>{""};
    RETURN_IF_ERROR(names.status());
    if (!splits.empty() && splits[0].first.empty() != names->front().empty()) {
      return InvalidArgument("only one of %s and %s holds splits; name one split of it as the source",
                             Printable(folders[0]), Printable(folder));
    }
    for (const std::string& name : *names) {
      auto split = std::ranges::find_if(splits, [&](const auto& entry) { return entry.first == name; });
      if (split == splits.end()) split = splits.insert(split, {name, {}});
      ASSIGN_OR_RETURN(split->second.emplace_back(),
                       StoredDataset::Open(JoinPath(folder, name), {.log = log}));
    }
  }
  return splits;
}

// Joins the classes of several datasets by name.
class JoinedClasses {
 public:
  JoinedClasses(std::vector<std::string> start, bool closed, const InputContext& context)
      : closed_(closed), context_(context) {
    for (std::string& name : start) Append(std::move(name));
  }

  // The new label for each of the dataset's own. It is kNoLabel for a class that a closed list lacks.
  std::vector<int32_t> Add(const StoredDataset& dataset) {
    const std::vector<std::string>& own = dataset.manifest().classes;
    const auto is_known = [&](const std::string& name) { return by_name_.contains(name); };
    const bool renames = closed_ && own.size() <= classes.size() && std::ranges::none_of(own, is_known);
    std::vector<int32_t> labels;
    // While the two lists agree, labels stay, even where a dataset names two classes alike.
    bool in_step = true;
    for (const std::string& name : own) {
      const size_t label = labels.size();
      if (!closed_ && in_step && label == classes.size()) Append(name);
      in_step = renames || (in_step && label < classes.size() && classes[label] == name);
      if (!closed_ && !is_known(name)) Append(name);
      labels.push_back(in_step ? label : is_known(name) ? by_name_[name] : kNoLabel);
    }
    const std::string shown = dataset.storage().Describe("");
    if (renames && !own.empty())
      context_.log(
          absl::StrFormat("%s has none of the names of %s, so it renames its classes by their labels",
                          context_.spell("classes"), shown));
    if (!in_step)
      context_.log(absl::StrFormat("the classes of %s keep their names, but some get other labels", shown));
    return labels;
  }

  std::vector<std::string> classes;

 private:
  void Append(std::string name) {
    by_name_.try_emplace(name, classes.size());
    classes.push_back(std::move(name));
  }

  const bool closed_;
  const InputContext& context_;
  std::map<std::string, int32_t> by_name_;
};

// Whether some sample has a `json` field that is not shardpack's metadata.
bool HasOwnJson(const Manifest& manifest) {
  const auto has = [&](std::string_view field) { return std::ranges::count(manifest.fields, field) > 0; };
  bool is_adopted = false;
  for (size_t i = 0; i < manifest.shards.size(); ++i)
    is_adopted |= manifest.shards[i].name != ShardName(i, manifest.shards[i].compression());
  return has(kMetadataField) || (is_adopted && has(kShortMetadataField));
}

SampleSettings SettingsFor(const std::string& split, const Datasets& datasets, const InputOptions& options) {
  const auto has_own_json = [](const auto& dataset) { return HasOwnJson(dataset->manifest()); };
  SampleSettings settings =
      options.Settings({}, std::ranges::any_of(datasets, has_own_json),
                       split.empty() || SplitHint(split) == "train" || options.shrink.evaluation_too);
  const Manifest& first = datasets[0]->manifest();
  const auto is_shrunk_alike = [&](const auto& dataset) {
    return dataset->manifest().short_side == first.short_side && dataset->manifest().quality == first.quality;
  };
  // Shrinking again to the same side changes no image, and the new manifest then records it.
  if (settings.short_side == 0 && std::ranges::all_of(datasets, is_shrunk_alike)) {
    settings.short_side = first.short_side;
    settings.quality = first.quality;
  }
  for (const auto& dataset : datasets) MergeColumns(settings.columns, dataset->manifest().columns);
  // Columns that the sources have keep their values, which may have been corrected.
  for (const std::string& name : options.columns) {
    if (FindColumn(settings.columns, name) == nullptr) settings.json_keys.push_back(name);
  }
  return settings;
}

absl::Status CheckJoinedColumns(const Datasets& datasets, const Log& log) {
  for (const auto& dataset : datasets) {
    const std::string shown = dataset->storage().Describe("");
    std::vector<ColumnInfo> lacked;
    for (const auto& other : datasets) {
      const std::vector<ColumnInfo>&own = dataset->manifest().columns, &theirs = other->manifest().columns;
      RETURN_IF_ERROR(CheckColumnsFit(own, shown, theirs, other->storage().Describe("")));
      for (const ColumnInfo& column : theirs) {
        if (FindColumn(own, column.name) == nullptr) MergeColumns(lacked, {column});
      }
    }
    Examples names;
    for (const ColumnInfo& column : lacked) names.Add(column.name);
    if (names.count() > 0)
      log(absl::StrFormat("warning: %s lacks %s (%s), so no filter on that will pass its samples", shown,
                          Quantity(names.count(), "column"), names.List()));
  }
  return absl::OkStatus();
}

}  // namespace

bool HoldsDataset(const std::string& folder) {
  const auto mentions = [&](std::string_view file, std::string_view format) {
    return ReadFile(JoinPath(folder, file), kMaxManifestBytes).value_or("").find(format) != std::string::npos;
  };
  return mentions(kManifestName, "\"shardpack\"") || mentions(kSplitsName, "\"shardpack-splits\"");
}

absl::StatusOr<Input> OpenPackedInput(const std::vector<std::string>& folders, const InputOptions& options,
                                      const InputContext& context) {
  ASSIGN_OR_RETURN(const auto splits, OpenBySplit(folders, context.log));
  ASSIGN_OR_RETURN(ListedClasses start, StartingClasses(options.labels.classes, context));
  JoinedClasses joined(std::move(start.names), !options.labels.classes.empty(), context);
  Input input;
  for (const auto& [name, datasets] : splits) {
    RETURN_IF_ERROR(CheckJoinedColumns(datasets, context.log));
    auto split = std::make_unique<PackedSplit>(context.seed);
    for (const auto& dataset : datasets) {
      RETURN_IF_ERROR(CheckNotStopped(context.stop));
      RETURN_IF_ERROR(split->Add(dataset, options.where, joined.Add(*dataset)));
    }
    if (split->size() == 0) {
      if (!name.empty())
        input.notes.push_back(
            absl::StrFormat("Left out the split %s, in which no sample passes the filter", name));
      continue;
    }
    if (const Examples repeated = split->Shuffle(); repeated.count() > 0 && datasets.size() > 1) {
      context.log(absl::StrFormat("warning: the sources share %s, which will each name several samples: %s",
                                  Quantity(repeated.count(), "path"), repeated.List()));
    }
    split->name = name;
    split->settings = SettingsFor(name, datasets, options);
    input.splits.push_back(std::move(split));
  }
  if (input.splits.empty())
    return InvalidArgument("no sample of %s passes %s; widen the filter", Printable(folders[0]),
                           context.spell("where"));
  for (const auto& split : input.splits) split->settings.classes = joined.classes;
  return input;
}

}  // namespace shardpack
