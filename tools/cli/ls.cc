#include "absl/strings/str_join.h"
#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "tools/cli/census.h"
#include "tools/cli/dataset_arguments.h"
#include "tools/cli/json.h"
#include "tools/cli/subset_arguments.h"

namespace shardpack::cli {
namespace {

constexpr uint64_t kMaxSamplesCountedUnasked = 50'000'000;

struct LsArguments {
  DatasetArguments dataset;
  SubsetArguments subset;
  std::vector<std::string> columns;
  bool samples = false, json = false, every_class = false, brief = false;
};

std::string SummaryLine(const Manifest& manifest) {
  return absl::StrFormat("%s of %s in %s, %s", Quantity(manifest.present(), "sample"),
                         Quantity(manifest.classes.size(), "class", "classes"),
                         Quantity(manifest.shards.size(), "shard"), FormatSize(manifest.bytes()));
}

// Returns `json` with what the manifest says added to it.
JsonObject WithSummary(JsonObject json, const Manifest& manifest) {
  std::vector<JsonObject> shards;
  shards.reserve(manifest.shards.size());
  for (const ShardInfo& shard : manifest.shards)
    shards.push_back({{"name", shard.name}, {"samples", shard.present()}, {"bytes", shard.bytes}});
  json.insert(json.end(), {{"samples", manifest.present()},
                           {"removed", manifest.removed()},
                           {"bytes", manifest.bytes()},
                           {"fingerprint", HashToHex(manifest.Fingerprint())},
                           {"short_side", manifest.short_side},
                           {"fields", manifest.fields},
                           {"classes", manifest.classes},
                           {"shards", shards}});
  return json;
}

absl::Status ListDataset(StoredDataset& dataset, const LsArguments& arguments) {
  const Manifest& manifest = dataset.manifest();
  ASSIGN_OR_RETURN(const SubsetSpec subset, arguments.subset.Read());
  if (subset.narrows() && arguments.brief)
    return InvalidArgument("--brief reads too little to select samples; leave it out");
  const bool counts = !arguments.brief && (arguments.every_class || subset.narrows() ||
                                           manifest.samples() <= kMaxSamplesCountedUnasked);
  // What the manifest says is still worth printing when an index is damaged.
  const absl::StatusOr<Census> census = counts ? Census::Take(dataset, subset) : Census();
  if (InvalidArgument.Matches(census.status())) return census.status();
  const bool counted = counts && census.ok();
  if (arguments.json) {
    JsonObject json = WithSummary({}, manifest);
    if (counted) census->AddTo(json);
    Write(JsonValue(json).Line());
    return census.status();
  }
  Print("%s: %s\nfields: %s\nfingerprint: %016x\n", dataset.storage().Describe(""), SummaryLine(manifest),
        Printable(absl::StrJoin(manifest.fields, ", ")), manifest.Fingerprint());
  if (manifest.removed() > 0)
    Print("removed: %s, whose ids stay unused\n", Quantity(manifest.removed(), "sample"));
  if (manifest.short_side != 0)
    Print("shrunk to a short side of %d, at quality %d\n", manifest.short_side, manifest.quality);
  Print("%s\n%-24s %12s %10s\n", counted ? census->Text(manifest.classes, arguments.every_class) : "",
        "shard", "samples", "size");
  for (const ShardInfo& shard : manifest.shards) {
    Print("%-24s %12s %10s\n", Printable(shard.name), FormatCount(shard.present()), FormatSize(shard.bytes));
  }
  return census.status();
}

// What a shard's lines are made from.
struct ShardListing {
  std::vector<int32_t> labels;
  std::vector<std::string> paths;
  std::vector<Column> columns;
};

void PrintSample(const StoredDataset& dataset, size_t shard, const ShardListing& listing, uint32_t sample,
                 const std::vector<ColumnInfo>& columns, bool json) {
  const Manifest& manifest = dataset.manifest();
  const std::string &name = manifest.shards[shard].name, &path = listing.paths[sample];
  const uint64_t id = dataset.first_id(shard) + sample;
  const int32_t label = listing.labels[sample];
  if (!json) {
    Print("%d\t%d\t%s\t%s\t%s", id, label, label != kNoLabel ? Printable(manifest.classes[label]) : "-",
          Printable(name), Printable(path));
    for (const Column& column : listing.columns) Write("\t" + Printable(column.At(sample).Text()));
    return Write("\n");
  }
  JsonObject object = {{"id", id},
                       {"source", path},
                       {"label", label},
                       {"class", label != kNoLabel ? JsonValue(manifest.classes[label]) : JsonValue()},
                       {"shard", name}};
  JsonObject values;
  for (size_t i = 0; i < columns.size(); ++i)
    values.emplace_back(columns[i].name, listing.columns[i].At(sample));
  if (!values.empty()) object.emplace_back("columns", values);
  Write(JsonValue(object).Line());
}

// How many shards to read together. Their paths all stay in memory until they are printed.
size_t ShardsToListAtOnce(const Manifest& manifest, size_t first, size_t end) {
  constexpr uint64_t kSamplesInMemory = 500'000;
  size_t count = 0;
  for (uint64_t samples = 0; first + count < end && count < kIndexReadsAtOnce; ++count) {
    samples += manifest.shards[first + count].samples;
    if (count > 0 && samples > kSamplesInMemory) break;
  }
  return count;
}

// Lists the shards from `first` up to `end`, and reads several indexes at once.
absl::Status ListSamples(StoredDataset& dataset, size_t first, size_t end, const LsArguments& arguments) {
  std::vector<ColumnInfo> columns;
  for (const std::string& name : arguments.columns) {
    ASSIGN_OR_RETURN(columns.emplace_back(), dataset.ColumnNamed(name));
  }
  ASSIGN_OR_RETURN(const SubsetSpec subset, arguments.subset.Read());
  SampleTable selected;
  if (subset.narrows()) {
    ASSIGN_OR_RETURN(selected, SelectSubset(dataset, subset));
  }
  while (first < end) {
    const size_t count = ShardsToListAtOnce(dataset.manifest(), first, end);
    std::vector<std::optional<ShardListing>> listings(count);
    absl::Status status = ParallelFor(count, kIndexReadsAtOnce, [&](size_t i) -> absl::Status {
      ShardListing listing;
      ASSIGN_OR_RETURN(listing.labels, dataset.Labels(first + i));
      ASSIGN_OR_RETURN(listing.paths, dataset.SourcePaths(first + i));
      for (const ColumnInfo& column : columns) {
        ASSIGN_OR_RETURN(listing.columns.emplace_back(), dataset.ReadColumn(first + i, column));
      }
      listings[i] = std::move(listing);
      return absl::OkStatus();
    });
    for (size_t shard = first; const std::optional<ShardListing>& listing : listings) {
      if (!listing) break;
      for (uint32_t sample = 0; sample < listing->labels.size(); ++sample) {
        if (subset.narrows() ? std::ranges::binary_search(selected[shard], sample)
                             : listing->labels[sample] != kRemoved)
          PrintSample(dataset, shard, *listing, sample, columns, arguments.json);
      }
      ++shard;
    }
    RETURN_IF_ERROR(status);
    first += count;
  }
  return absl::OkStatus();
}

absl::Status ListSplits(const LsArguments& arguments, const std::vector<std::string>& splits) {
  std::vector<JsonObject> objects;
  for (const std::string& split : splits) {
    ASSIGN_OR_RETURN(const auto dataset,
                     arguments.dataset.OpenStored(JoinLocation(arguments.dataset.location, split)));
    objects.push_back(WithSummary({{"name", split}}, dataset->manifest()));
    if (!arguments.json) Print("%s: %s\n", dataset->storage().Describe(""), SummaryLine(dataset->manifest()));
  }
  if (arguments.json) Write(JsonValue(JsonObject{{"splits", objects}}).Line());
  return absl::OkStatus();
}

absl::Status ListShard(const LsArguments& arguments) {
  const auto [folder, name] = SplitLocation(arguments.dataset.location);
  ASSIGN_OR_RETURN(const auto dataset, arguments.dataset.OpenStored(folder));
  for (size_t shard = 0; shard < dataset->manifest().shards.size(); ++shard) {
    if (name == dataset->manifest().shards[shard].name || name == IndexName(shard))
      return ListSamples(*dataset, shard, shard + 1, arguments);
  }
  return NotFound("%s has no shard %s; 'shardpack ls' on the folder lists its shards",
                  dataset->storage().Describe(""), Printable(name));
}

absl::Status List(const LsArguments& arguments) {
  const std::string& location = arguments.dataset.location;
  if (!arguments.columns.empty() && !arguments.samples)
    return InvalidArgument("--columns adds to each sample's line; add --samples");
  const auto dataset = arguments.dataset.OpenStored(location);
  if (NotFound.Matches(dataset.status())) {
    const std::string name = SplitLocation(location).name;
    if (name.ends_with(".tar") || name.ends_with(".tar.zst") || name.ends_with(".idx"))
      return ListShard(arguments);
    if (const auto splits = arguments.dataset.Splits();
        !splits.empty() && !arguments.samples && !arguments.subset.is_set())
      return ListSplits(arguments, splits);
  }
  RETURN_IF_ERROR(dataset.status());
  if (!arguments.samples) return ListDataset(**dataset, arguments);
  return ListSamples(**dataset, 0, (*dataset)->manifest().shards.size(), arguments);
}

}  // namespace

Command LsCommand() {
  const auto arguments = std::make_shared<LsArguments>();
  Command command{"ls", "List a dataset's shards or samples, or a folder's splits",
                  "A sample's line holds its id, label, class, shard and source path, between tabs.\n\n"
                  "Example: shardpack ls out/train --samples --json"};
  arguments->dataset.Declare(command, "The folder or URL of a dataset or of its splits, or one shard");
  command.names_elsewhere = {"list", "info", "inspect"};
  command.Add({"--samples", "", "A line for each sample", Switch(arguments->samples)});
  command.Add(
      {"--columns", "A,B,...", "Add these columns to each sample's line", Names(arguments->columns), true});
  arguments->subset.Declare(command);
  command.Add({"--all-classes", "", "Count every class, however many classes and samples there are",
               Switch(arguments->every_class)});
  command.Add({"--brief", "", "Read only the manifest: no class counts, image sizes, formats or columns",
               Switch(arguments->brief)});
  command.Add({"--json", "", "One JSON object, or one for each sample", Switch(arguments->json)});
  command.run = [arguments] { return List(*arguments); };
  return command;
}

}  // namespace shardpack::cli
