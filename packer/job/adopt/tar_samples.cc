#include "packer/job/adopt/tar_samples.h"

#include <set>

#include "common/base/text.h"
#include "common/codec/codec.h"
#include "common/codec/seek_points/recorder.h"
#include "common/format/fields.h"
#include "common/format/sample_metadata.h"
#include "packer/sample/sample_builder.h"
#include "packer/shard/chunking.h"
#include "packer/tar/tar_writer.h"
#include "packer/tar/webdataset.h"

namespace shardpack {
namespace {

constexpr uint64_t kMaxLabelBytes = 64, kMaxMetadataBytes = 64 * kMiB;
// Leaves room in a chunk for the member's header.
constexpr uint64_t kMaxMemberBytes = kMaxChunkBytes - kMiB;

// Gathers one sample from its members.
class SampleParser {
 public:
  // `recorder` may be null.
  SampleParser(std::string_view key, ImageDecoder& decoder, SeekPointRecorder* recorder)
      : decoder_(decoder), recorder_(recorder) {
    sample_.key = sample_.record.source_path = key;
  }

  const std::string& key() const { return sample_.key; }

  absl::Status Add(ArchiveReader& reader, const ArchiveMember& member, const MemberRecord& record) {
    const auto where = [&] { return absl::StrFormat("%s:%s", reader.shown(), Printable(member.name)); };
    const std::string& field = record.field;
    if (member.sparse)
      return Unsupported("%s is a sparse member, whose bytes cannot be read in place; %s", where(),
                         RepackAdvice(reader.shown()));
    if (member.size > kMaxMemberBytes)
      return Unsupported("%s is larger than the limit of %s; remove or split it", where(),
                         FormatSize(kMaxMemberBytes));
    if (!IsUtf8(field)) return Unsupported("%s has an extension that is not UTF-8; rename it", where());
    if (!fields_.insert(field).second) {
      return Damaged("%s repeats the field '%s' of its sample; remove or rename one of the two", where(),
                     Printable(field));
    }
    sample_.record.members.push_back(record);

    if (field == "cls") {
      std::string text(kMaxLabelBytes, '\0');
      ASSIGN_OR_RETURN(const size_t size, reader.Read(text.data(), text.size()));
      text.resize(size);
      const std::optional<int32_t> label = ParseInteger<int32_t>(Trim(text));
      if (!label || *label < kNoLabel || member.size > kMaxLabelBytes) {
        return Damaged("%s holds '%s', which is no label; it must be a whole number from 0, or -1 for none",
                       where(), Printable(text));
      }
      sample_.record.label = *label;
    } else if (IsMetadata(field) && member.size <= kMaxMetadataBytes) {
      ASSIGN_OR_RETURN(metadata_, reader.ReadAll(kMaxMetadataBytes));
    } else if (const std::string_view rivals[] = {main_field_, field}; FindMainImage(rivals) == &rivals[1]) {
      main_field_ = field;
      ASSIGN_OR_RETURN(const std::string bytes, reader.ReadAll(kMaxMemberBytes));
      const absl::StatusOr<ImageInfo> image = decoder_.Open(bytes);
      sample_.has_unreadable_image = !image.ok();
      sample_.record.image = image.ok() ? FactsOf(*image) : ImageFacts();
      if (recorder_ != nullptr)
        sample_.record.seek_points = image.ok() ? recorder_->Record(bytes).value_or("") : "";
    }
    return absl::OkStatus();
  }

  FoundSample Finish() && {
    if (!metadata_.starts_with(kMetadataStart)) return std::move(sample_);
    if (absl::StatusOr<SampleMetadata> metadata = ParseSampleMetadata(metadata_); metadata.ok()) {
      sample_.is_ours = true;
      sample_.record.source_path = std::move(metadata->source_path);
      sample_.class_name = std::move(metadata->class_name);
    }
    return std::move(sample_);
  }

 private:
  bool IsMetadata(const std::string& field) const {
    return field == kMetadataField || (field == kShortMetadataField && !fields_.contains(kMetadataField));
  }

  ImageDecoder& decoder_;
  SeekPointRecorder* recorder_;
  FoundSample sample_;
  std::set<std::string, std::less<>> fields_;
  std::string metadata_, main_field_;
};

// The size of the header that we write for a member. A name that we cannot write is from another's tar.
absl::StatusOr<uint64_t> OwnHeaderBytes(const MemberName& name, const std::string& shown) {
  const FieldData empty[] = {{name.field, ""}};
  const absl::StatusOr<TarSample> sample = WriteTarSample(name.key, empty, {});
  if (!sample.ok()) return RefuseCompressed(shown);
  return sample->tar.size();
}

}  // namespace

absl::StatusOr<TarFacts> ReadTarSamples(ArchiveReader& reader, bool seek_points,
                                        const std::function<absl::Status(FoundSample)>& take) {
  TarFacts facts;
  ImageDecoder decoder;
  const auto recorder = seek_points ? std::make_unique<SeekPointRecorder>() : nullptr;
  std::optional<SampleParser> sample;
  while (true) {
    ASSIGN_OR_RETURN(const ArchiveMember* member, reader.Next());
    if (member == nullptr) break;
    const std::optional<MemberName> name =
        member->kind == ArchiveMember::Kind::kFile ? SplitMemberName(member->name) : std::nullopt;
    MemberRecord record{.offset = member->data_offset.value_or(0), .bytes = member->size};
    if (name && !reader.is_plain_tar()) {
      ASSIGN_OR_RETURN(record.offset, OwnHeaderBytes(*name, reader.shown()));
      record.offset += facts.data_end;
    }
    if (record.offset > 0) facts.data_end = PaddedEnd(record);
    if (!name) {
      facts.passed_over += member->kind != ArchiveMember::Kind::kFolder;
      continue;
    }
    if (sample && sample->key() != name->key) {
      RETURN_IF_ERROR(take(std::move(*sample).Finish()));
      sample.reset();
    }
    if (!sample) sample.emplace(name->key, decoder, recorder.get());
    record.field = name->field;
    RETURN_IF_ERROR(sample->Add(reader, *member, record));
  }
  if (reader.lacks_end()) {
    return Damaged(
        "%s ends without a tar's closing blocks, so it may be cut short; fetch it again or, if it is whole, "
        "%s",
        reader.shown(), RepackAdvice(reader.shown()));
  }
  if (sample) RETURN_IF_ERROR(take(std::move(*sample).Finish()));
  return facts;
}

absl::Status RefuseCompressed(const std::string& shown) {
  return Unsupported("%s is compressed, so its samples cannot be read in place; %s", shown,
                     RepackAdvice(shown));
}

std::string RepackAdvice(const std::string& shown) {
  return absl::StrFormat("repack it with: shardpack build %s OUT", shown);
}

}  // namespace shardpack
