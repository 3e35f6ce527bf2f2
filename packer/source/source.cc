#include "packer/source/source.h"

#include <sys/stat.h>

#include "absl/strings/str_join.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/source/image_folder.h"
#include "packer/source/listing.h"
#include "packer/source/sample_stream.h"

namespace shardpack {
namespace {

class FolderSplit final : public SplitSource {
 public:
  FolderSplit(SourceOptions options, Split split, std::vector<std::string> classes)
      : options_(std::move(options)), split_(std::move(split)), classes_(std::move(classes)) {}

  const std::string& name() const override { return split_.name; }
  size_t size() const override { return split_.catalog.size(); }
  std::string_view path(size_t sample) const override { return split_.catalog[sample].path(); }
  uint64_t order(size_t sample) const override { return split_.catalog[sample].order; }

  uint64_t Identity() const override {
    uint64_t identity = static_cast<uint64_t>(options_.check);
    for (size_t i = 0; i < size(); ++i) identity = Hash(path(i), identity + split_.catalog[i].label);
    return identity;
  }

  absl::StatusOr<uint64_t> Stamp(size_t sample) const override {
    ASSIGN_OR_RETURN(const struct stat facts, Examine(sample));
    return StampOf(facts);
  }

  uint64_t EstimateBytes() const override {
    const size_t count = std::min<size_t>(size(), 64);
    uint64_t bytes = 0;
    for (size_t i = 0; i < count; ++i) {
      if (const auto facts = Examine(i); facts.ok()) bytes += facts->st_size;
    }
    return MulDiv(bytes, size(), count);
  }

  void Describe(Manifest& manifest) const override { manifest.classes = classes_; }

  std::unique_ptr<SampleStream> Stream(size_t begin, size_t end, WorkerPool& workers,
                                       int threads) const override {
    return std::make_unique<FileStream>(options_, split_.catalog, begin, end, classes_, workers, threads);
  }

 private:
  absl::StatusOr<struct stat> Examine(size_t sample) const {
    const std::string file = JoinPath(options_.roots.front(), path(sample));
    struct stat facts {};
    if (stat(file.c_str(), &facts) != 0) return SystemError(errno, "read", file);
    return facts;
  }

  const SourceOptions options_;
  const Split split_;
  const std::vector<std::string> classes_;
};

std::vector<std::string> DescribeIgnored(const IgnoredFiles& ignored) {
  std::vector<std::string> parts;
  if (ignored.hidden > 0)
    parts.push_back(Quantity(ignored.hidden, "hidden file or folder", "hidden files or folders"));
  if (ignored.not_images > 0)
    parts.push_back(Quantity(ignored.not_images, "file that is no image", "files that are no images"));
  if (ignored.outside_classes > 0)
    parts.push_back(Quantity(ignored.outside_classes, "image") + " outside the class folders");
  if (parts.empty()) return {};
  return {"Ignored " + absl::StrJoin(parts, ", ")};
}

}  // namespace

absl::Status CheckRoots(const SourceOptions& options) { return ListFolder(options.roots.front()).status(); }

absl::StatusOr<Source> OpenSource(const SourceOptions& options, const SourceContext& context) {
  ASSIGN_OR_RETURN(SourceTree tree,
                   ScanImageFolder(options.roots.front(), context.known_classes, context.log));
  Source source{.classes = tree.classes, .notes = DescribeIgnored(tree.ignored)};
  for (Split& split : tree.splits) {
    split.catalog.Shuffle(context.seed);
    source.splits.push_back(std::make_unique<FolderSplit>(options, std::move(split), tree.classes));
  }
  return source;
}

}  // namespace shardpack
