#include "packer/pack.h"

#include <filesystem>
#include <set>

#include "absl/cleanup/cleanup.h"
#include "common/base/cores.h"
#include "common/base/text.h"
#include "packer/destination.h"
#include "packer/frame_stream.h"
#include "packer/source/sample_maker.h"
#include "packer/source/source.h"

namespace shardpack {
namespace {

// Names a damaged image and lists it in the output, unless that fails the pack.
class SkipList {
 public:
  SkipList(const PackOptions& options, std::string path) : options_(options), path_(std::move(path)) {}

  absl::Status Add(const SampleStream::Item& item) {
    const absl::Status& fault = item.sample.status();
    if (!Damaged.Matches(fault) && !Unsupported.Matches(fault)) return fault;
    const std::string& shown = item.shown;
    if (options_.strict)
      return Annotate(fault, shown + ": ", "; mend or remove it, or pack without --strict");
    options_.log(absl::StrFormat("leaving out %s: %s", shown, fault.message()));
    if (!file_) {
      ASSIGN_OR_RETURN(file_, OutputFile::Create(path_));
    }
    return file_->Append(
        absl::StrFormat("{%s, \"reason\": %s}\n", SourceAsJson(item.source), JsonString(Message(fault))));
  }

  absl::Status Finish() { return file_ ? file_->Finish() : absl::OkStatus(); }

 private:
  const PackOptions& options_;
  const std::string path_;
  std::optional<OutputFile> file_;
};

absl::StatusOr<SplitSummary> PackSplit(const PackOptions& options, const SplitSource& split,
                                       const std::vector<std::string>& classes, const std::string& staging,
                                       PackProgress& progress) {
  const int threads = options.threads > 0 ? options.threads : UsableCores();
  ASSIGN_OR_RETURN(ShardWriter writer,
                   ShardWriter::Make(staging, 0, options.shard_bytes, options.compression));
  WorkerPool workers(threads, "shardpack-work");
  const std::unique_ptr<SampleStream> samples = split.Stream(0, split.size(), workers, threads);
  Manifest manifest;
  std::set<std::string> fields;
  FrameStream frames(std::move(writer), threads, [&](const Manifest& closed, const Tally&, const Tally&) {
    manifest.shards.insert(manifest.shards.end(), closed.shards.begin(), closed.shards.end());
    fields.insert(closed.fields.begin(), closed.fields.end());
    return absl::OkStatus();
  });
  const absl::Cleanup stop_workers = [&] { workers.Stop(); };

  SplitSummary summary{.folder = JoinPath(options.output, split.name()), .classes = classes.size()};
  SkipList skipped(options, JoinPath(staging, kSkippedName));
  for (size_t i = 0; i < split.size(); ++i) {
    SampleStream::Item item = samples->Next();
    if (item.sample.ok()) {
      summary.source_bytes += item.source_bytes;
      RETURN_IF_ERROR(frames.Add(*std::move(item.sample), {}, {}, workers));
    } else {
      ++summary.damaged;
      RETURN_IF_ERROR(skipped.Add(item));
    }
    ++progress.done;
    progress.bytes += item.source_bytes;
    if (options.progress) options.progress(progress);
  }
  RETURN_IF_ERROR(frames.Finish({}));
  RETURN_IF_ERROR(skipped.Finish());

  manifest.fields = {fields.begin(), fields.end()};
  if (manifest.shards.empty()) {
    return Damaged("none of the images for %s could be used; see the reasons above",
                   Printable(summary.folder));
  }
  manifest.seed = options.seed;
  split.Describe(manifest);
  RETURN_IF_ERROR(WriteSyncedFile(JoinPath(staging, kManifestName), SerializeManifest(manifest)));
  summary.samples = manifest.samples();
  summary.shards = manifest.shards.size();
  summary.packed_bytes = manifest.bytes();
  return summary;
}

}  // namespace

absl::StatusOr<PackSummary> Pack(const PackOptions& options) {
  // A mistyped source must not leave an output folder behind.
  RETURN_IF_ERROR(CheckRoots(options.source));
  ASSIGN_OR_RETURN(const std::unique_ptr<Destination> destination, Destination::Open(options));
  const std::string scratch = JoinPath(options.scratch.empty() ? options.output : options.scratch,
                                       absl::StrFormat(".shardpack-scratch-%d", getpid()));
  const absl::Cleanup remove_scratch = [&] {
    std::error_code ignored;
    std::filesystem::remove_all(scratch, ignored);
  };
  ASSIGN_OR_RETURN(
      const Source source,
      OpenSource(options.source, {.seed = options.seed, .scratch = scratch, .log = options.log}));

  PackProgress progress;
  std::vector<std::string> staging;
  for (const auto& split : source.splits) {
    ASSIGN_OR_RETURN(staging.emplace_back(), destination->Stage(split->name()));
    progress.total += split->size();
  }
  PackSummary summary{.notes = source.notes};
  for (size_t i = 0; i < source.splits.size(); ++i) {
    ASSIGN_OR_RETURN(summary.splits.emplace_back(),
                     PackSplit(options, *source.splits[i], source.classes, staging[i], progress));
  }
  RETURN_IF_ERROR(destination->Publish());
  return summary;
}

}  // namespace shardpack
