#include "packer/input/local/listed_split.h"

#include "common/base/hash.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/sample_metadata.h"
#include "packer/job/sample_stream.h"

namespace shardpack {
namespace {

class ListedSplit final : public InputSplit {
 public:
  ListedSplit(std::shared_ptr<const Contents> contents, const Split& split, int short_side, int quality)
      : contents_(std::move(contents)),
        name_(split.name),
        split_{*contents_, split.catalog, short_side, quality} {}

  const std::string& name() const override { return name_; }
  size_t size() const override { return split_.catalog.size(); }
  std::string_view path(size_t sample) const override { return split_.catalog[sample].path(); }
  uint64_t order(size_t sample) const override { return split_.catalog[sample].order; }

  uint64_t Identity() const override {
    uint64_t identity = Hash(absl::StrFormat("%d %d %d %s", static_cast<int>(contents_->check),
                                             split_.short_side, split_.quality, contents_->metadata_field));
    for (const std::string& name : contents_->classes) identity = Hash(name, identity);
    for (const Catalog::Entry& entry : split_.catalog.entries()) {
      identity = Hash(entry.path(), identity + entry.label);
      for (const Catalog::Member& member : split_.catalog.Members(entry)) {
        const Field& field = contents_->draft.fields[member.field];
        identity = Hash(FileOf(member).path(), Hash(field.name, identity + static_cast<int>(field.role)));
      }
    }
    return identity;
  }

  absl::StatusOr<uint64_t> Stamp(size_t sample) const override {
    uint64_t stamp = 0;
    for (const Catalog::Member& member : split_.catalog.Members(split_.catalog[sample])) {
      ASSIGN_OR_RETURN(const Contents::FileFacts facts, contents_->Examine(FileOf(member)));
      stamp = FoldStamp(stamp, facts.stamp);
    }
    return stamp;
  }

  uint64_t EstimateBytes() const override {
    constexpr size_t kFilesExamined = 64, kFilesShrunk = 16;
    size_t first = 0;
    while (first + 1 < size() && contents_->spill && !contents_->spill->Covers(order(first))) ++first;
    uint64_t samples = 0, files = 0;
    for (; first + samples < size() && files < (split_.short_side > 0 ? kFilesShrunk : kFilesExamined);
         ++samples) {
      files += split_.catalog[first + samples].members;
    }
    // On a network mount each costs a round trip. Shrinking takes memory, so that goes one at a time.
    std::atomic<uint64_t> bytes = 0;
    ParallelFor(samples, split_.short_side > 0 ? 1 : kFilesExamined / 2, [&](size_t i) {
      bytes += PackedBytes(first + i);
      return absl::OkStatus();
    }).IgnoreError();
    return MulDiv(bytes, size(), std::max<uint64_t>(samples, 1));
  }

  void Describe(Manifest& manifest) const override {
    manifest.classes = contents_->classes;
    manifest.short_side = split_.short_side;
    manifest.quality = split_.quality;
  }

  std::unique_ptr<SampleStream> Stream(size_t begin, size_t end, WorkerPool& workers,
                                       int threads) const override {
    return std::make_unique<FileStream>(split_, begin, end, findings_, workers, threads);
  }

  std::vector<std::string> Notes() const override {
    std::vector<std::string> notes;
    const std::string where = name_.empty() ? "" : " in " + name_;
    if (findings_.rotated > 0) {
      notes.push_back(absl::StrFormat(
          "Found an EXIF rotation on %s%s; as in torchvision, readers apply it only on request",
          Quantity(findings_.rotated, "image"), where));
    }
    if (findings_.kept_large > 0) {
      notes.push_back(absl::StrFormat("Kept %s%s at full size, since only PNG and JPEG masks can be shrunk",
                                      Quantity(findings_.kept_large, "sample"), where));
    }
    return notes;
  }

 private:
  const File& FileOf(const Catalog::Member& member) const { return contents_->inventory.files[member.file]; }

  // 0 for a sample that cannot be read, which the stream will report.
  uint64_t PackedBytes(size_t sample) const {
    if (split_.short_side > 0) {
      SampleFiles read;
      if (!read.Read(split_, sample, [](uint64_t) { return true; }).ok()) return 0;
      const auto made = SampleBuilder(split_).Make(sample, read.files);
      return made.ok() ? made->sample.tar.size() : 0;
    }
    uint64_t bytes = 0;
    for (const Catalog::Member& member : split_.catalog.Members(split_.catalog[sample]))
      bytes += contents_->Examine(FileOf(member)).value_or(Contents::FileFacts()).bytes;
    return bytes;
  }

  const std::shared_ptr<const Contents> contents_;
  const std::string name_;
  const SplitContents split_;
  mutable Findings findings_;
};

}  // namespace

void ShuffleContents(Contents& contents, Check check, uint64_t seed) {
  for (auto& [name, split] : contents.draft.splits) split.catalog.Shuffle(seed);
  contents.check = check;
  const bool has_own_json =
      contents.draft.fields.contains({Field::Role::kOther, std::string(kShortMetadataField)});
  contents.metadata_field = has_own_json ? kMetadataField : kShortMetadataField;
}

std::unique_ptr<InputSplit> NewListedSplit(std::shared_ptr<const Contents> contents, const Split& split,
                                           int short_side, std::optional<int> quality) {
  return std::make_unique<ListedSplit>(std::move(contents), split, short_side,
                                       short_side > 0 ? quality.value_or(ShrinkOptions::kDefaultQuality) : 0);
}

}  // namespace shardpack
