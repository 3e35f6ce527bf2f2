#include <map>
#include <set>

#include "common/format/fields.h"
#include "common/format/sample_metadata.h"
#include "shardread/reader.h"
#include "tools/cli/confined_folder.h"
#include "tools/cli/dataset_arguments.h"
#include "tools/cli/progress_bar.h"
#include "tools/cli/subset_arguments.h"

namespace shardpack::cli {
namespace {

struct ExtractArguments {
  DatasetArguments dataset;
  SubsetArguments subset;
  std::string folder;
  bool overwrite = false;
};

// The path that each field had in the source.
std::map<std::string, std::string> PathsOf(const shardread::Sample& sample, const std::string& source) {
  const std::vector<std::string> fields = sample.fields();
  for (const std::string& field : fields) {
    const std::optional<SampleMetadata> metadata = AsOwnMetadata(field, sample.field(field), source);
    if (metadata && !metadata->files.empty()) return {metadata->files.begin(), metadata->files.end()};
    if (const auto image = metadata ? FindMainImage(fields) : fields.end(); image != fields.end())
      return {{*image, source}};
  }
  // From a tar that was adopted as it is, where the source is the key.
  std::map<std::string, std::string> paths;
  for (const std::string& name : fields) paths[name] = absl::StrFormat("%s.%s", source, name);
  return paths;
}

absl::Status Extract(const ExtractArguments& arguments, const SubsetSpec& subset, const std::string& location,
                     StoredDataset& stored) {
  const Manifest& manifest = stored.manifest();
  std::optional<std::vector<int64_t>> ids;
  if (subset.narrows()) {
    ASSIGN_OR_RETURN(ids, SelectIds(stored, subset));
  }
  const uint64_t total = ids ? ids->size() : manifest.present();
  if (total == 0) {
    LogToStderr(absl::StrFormat("warning: no sample of %s is selected", stored.storage().Describe("")));
    return absl::OkStatus();
  }
  ASSIGN_OR_RETURN(const ConfinedFolder folder, ConfinedFolder::Open(arguments.folder));
  if (manifest.short_side != 0) {
    LogToStderr(absl::StrFormat("images were shrunk to a short side of %d when packed, and come out so",
                                manifest.short_side));
  }
  const auto dataset = shardread::Dataset::Open(location, arguments.dataset.open);
  shardread::Source source(dataset);
  source.ids = std::move(ids);
  shardread::Reader reader(source, {.batch_size = 16,
                                    .shuffle = false,
                                    .rank = 0,
                                    .world_size = 1,
                                    .planned_epochs = 1,
                                    .max_bad_samples = dataset.size(),
                                    .log = [](const std::string&) {}});
  const std::set<std::string_view> classes(manifest.classes.begin(), manifest.classes.end());
  Examples misfiled;
  ProgressBar bar("samples");
  uint64_t done = 0, files = 0, bytes = 0, refused = 0, damaged = 0;
  for (const shardread::Batch& batch : reader.Epoch(0)) {
    std::set<int> substitutes;
    for (const shardread::BadSample& bad : batch.bad_samples()) {
      bar.Log(bad.reason);
      substitutes.insert(bad.row);
      ++damaged;
    }
    for (int row = 0; row < batch.size(); ++row) {
      if (substitutes.contains(row)) continue;
      const shardread::Sample sample = batch.sample(row);
      const std::string source_path = dataset.SourcePath(sample.id());
      if (const std::string_view parent = BaseName(ParentOf(source_path));
          sample.label() >= 0 && parent != manifest.classes[sample.label()] && classes.contains(parent))
        misfiled.Add(source_path);
      for (const auto& [field, path] : PathsOf(sample, source_path)) {
        const absl::Status status = folder.Write(path, sample.field(field), arguments.overwrite);
        if (Mismatch.Matches(status)) {
          bar.Log(absl::StrFormat("not writing %s of sample %d: %s", Printable(path), sample.id(),
                                  status.message()));
          ++refused;
          continue;
        }
        RETURN_IF_ERROR(status);
        ++files;
        bytes += sample.field(field).size();
      }
      bar.Update(++done + damaged, total, bytes);
    }
  }
  bar.Erase();
  if (misfiled.count() > 0) {
    LogToStderr(
        absl::StrFormat("warning: files get their old paths, so %s in the folder of another class: %s; "
                        "'shardpack ls --samples' lists the labels",
                        Quantity(misfiled.count(), "sample is", "samples are"), misfiled.List()));
  }
  Print("%s: %s, %s, from %s\n", Printable(arguments.folder), Quantity(files, "file"), FormatSize(bytes),
        stored.storage().Describe(""));
  if (damaged > 0) {
    return Damaged(
        "%s could not be read, as listed above; restore the dataset from a copy, and run this again",
        Quantity(damaged, "sample"));
  }
  if (refused == 0) return absl::OkStatus();
  return IoError("%s could not be written, as listed above; the dataset still holds them",
                 Quantity(refused, "file"));
}

}  // namespace

Command ExtractCommand() {
  const auto arguments = std::make_shared<ExtractArguments>();
  Command command{"extract", "Restore the source files from a dataset",
                  "Nothing is ever written outside DIR. Running it again finishes an interrupted run.\n\n"
                  "Example: shardpack extract out/ restored/"};
  arguments->dataset.Declare(command, "The folder or URL of a dataset or of its splits");
  command.Add({"DIR", "", "The folder to write to", Text(arguments->folder)});
  command.Add(OutputComesLast("extract DATASET DIR"));
  command.names_elsewhere = {"unpack", "export"};
  command.Add(
      {"--overwrite", "", "Replace files in DIR that hold other bytes", Switch(arguments->overwrite)});
  arguments->subset.Declare(command);
  command.run = [arguments]() -> absl::Status {
    ASSIGN_OR_RETURN(const SubsetSpec subset, arguments->subset.Read());
    return arguments->dataset.ForEachDataset([&](const std::string& location, StoredDataset& dataset) {
      return Extract(*arguments, subset, location, dataset);
    });
  };
  return command;
}

}  // namespace shardpack::cli
