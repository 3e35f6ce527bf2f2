#include "packer/pack.h"

#include "absl/cleanup/cleanup.h"
#include "common/base/cores.h"
#include "common/base/text.h"
#include "packer/destination.h"
#include "packer/frame_stream.h"
#include "packer/image_folder.h"
#include "packer/listing.h"
#include "packer/sample_stream.h"

namespace shardpack {
namespace {

// Names a damaged image and lists it in the output, unless that fails the pack.
class SkipList {
 public:
  SkipList(const PackOptions& options, std::string path) : options_(options), path_(std::move(path)) {}

  absl::Status Add(std::string_view source, const absl::Status& fault) {
    if (!Damaged.Matches(fault) && !Unsupported.Matches(fault)) return fault;
    const std::string shown = Printable(JoinPath(options_.source, source));
    if (options_.strict)
      return Annotate(fault, shown + ": ", "; mend or remove it, or pack without --strict");
    options_.log(absl::StrFormat("leaving out %s: %s", shown, fault.message()));
    if (!file_) {
      ASSIGN_OR_RETURN(file_, OutputFile::Create(path_));
    }
    return file_->Append(
        absl::StrFormat("{%s, \"reason\": %s}\n", SourceAsJson(source), JsonString(Message(fault))));
  }

  absl::Status Finish() { return file_ ? file_->Finish() : absl::OkStatus(); }

 private:
  const PackOptions& options_;
  const std::string path_;
  std::optional<OutputFile> file_;
};

absl::StatusOr<SplitSummary> PackSplit(const PackOptions& options, const Split& split,
                                       const std::vector<std::string>& classes, const std::string& staging,
                                       PackProgress& progress) {
  const int threads = options.threads > 0 ? options.threads : UsableCores();
  ASSIGN_OR_RETURN(ShardWriter writer, ShardWriter::Make(staging, options.shard_bytes, options.compression));
  WorkerPool workers(threads, "shardpack-work");
  SampleStream samples(options, split.catalog, classes, workers, threads);
  FrameStream frames(writer, options.compression, workers, threads);
  const absl::Cleanup stop_workers = [&] { workers.Stop(); };

  SplitSummary summary{.folder = JoinPath(options.output, split.name), .classes = classes.size()};
  SkipList skipped(options, JoinPath(staging, kSkippedName));
  for (size_t i = 0; i < split.catalog.size(); ++i) {
    SampleStream::Item item = samples.Next();
    if (item.sample.ok()) {
      summary.source_bytes += item.source_bytes;
      RETURN_IF_ERROR(frames.Add(*std::move(item.sample)));
    } else {
      ++summary.damaged;
      RETURN_IF_ERROR(skipped.Add(split.catalog[i].path(), item.sample.status()));
    }
    ++progress.done;
    progress.bytes += item.source_bytes;
    if (options.progress) options.progress(progress);
  }
  RETURN_IF_ERROR(frames.Finish());
  RETURN_IF_ERROR(skipped.Finish());

  ASSIGN_OR_RETURN(Manifest manifest, writer.Finish());
  if (manifest.shards.empty()) {
    return Damaged("none of the images for %s could be used; see the reasons above",
                   Printable(summary.folder));
  }
  manifest.seed = options.seed;
  manifest.classes = classes;
  RETURN_IF_ERROR(WriteSyncedFile(JoinPath(staging, kManifestName), SerializeManifest(manifest)));
  summary.samples = manifest.samples();
  summary.shards = manifest.shards.size();
  summary.packed_bytes = manifest.bytes();
  return summary;
}

}  // namespace

absl::StatusOr<PackSummary> Pack(const PackOptions& options) {
  // A mistyped source must not leave an output folder behind.
  RETURN_IF_ERROR(ListFolder(options.source).status());
  ASSIGN_OR_RETURN(const std::unique_ptr<Destination> destination, Destination::Open(options));
  ASSIGN_OR_RETURN(SourceTree tree, ScanImageFolder(options.source, options.log));

  PackProgress progress;
  std::vector<std::string> staging;
  for (Split& split : tree.splits) {
    ASSIGN_OR_RETURN(staging.emplace_back(), destination->Stage(split.name));
    split.catalog.Shuffle(options.seed);
    progress.total += split.catalog.size();
  }
  PackSummary summary{.ignored = tree.ignored};
  for (size_t i = 0; i < tree.splits.size(); ++i) {
    ASSIGN_OR_RETURN(summary.splits.emplace_back(),
                     PackSplit(options, tree.splits[i], tree.classes, staging[i], progress));
  }
  RETURN_IF_ERROR(destination->Publish());
  return summary;
}

}  // namespace shardpack
