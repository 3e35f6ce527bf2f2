#include "packer/job/adopt/tar_samples.h"

#include <algorithm>
#include <map>
#include <set>
#include <unordered_set>

#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/codec/codec.h"
#include "common/codec/mask.h"
#include "common/codec/seek_points/recorder.h"
#include "common/format/fields.h"
#include "common/format/flat_json.h"
#include "common/format/sample_metadata.h"
#include "common/format/seek_records.h"
#include "packer/sample/sample_builder.h"
#include "packer/shard/chunking.h"
#include "packer/tar/tar_writer.h"
#include "packer/tar/webdataset.h"

namespace shardpack {
namespace {

constexpr uint64_t kMaxLabelBytes = 64, kMaxMetadataBytes = 64 * kMiB;
// Leaves room in a chunk for the member's header.
constexpr uint64_t kMaxMemberBytes = kMaxChunkBytes - kMiB;

// Checks a tar's images, and notes those that are damaged.
class ImageExaminer {
 public:
  ImageExaminer(Check check, TarFacts& facts) : check_(check), facts_(facts) {}

  // Fills in `record`, and `facts` if it is not null. Gives nothing if the image is damaged.
  std::optional<ImageInfo> Examine(std::string_view bytes, const std::string& where, ImageFacts* facts,
                                   std::string& record) {
    decoder_.set_lenient(false);
    const absl::StatusOr<ImageInfo> image = decoder_.Open(bytes);
    absl::Status status = image.status();
    std::optional<std::string> seek_points;
    if (image.ok() && check_ != Check::kHeader) {
      // Recording seek points checks a plain JPEG on the way. Any other image has to be decoded.
      seek_points = recorder_.Record(bytes);
      if (!seek_points) status = decoder_.Check();
    }
    if (facts != nullptr) *facts = image.ok() ? FactsOf(*image) : ImageFacts();
    record = std::move(seek_points).value_or("");
    if (status.ok()) return *image;
    decoder_.set_lenient(true);
    const bool is_forgiven = image.ok() && decoder_.Check().ok();
    if (is_forgiven && check_ == Check::kLenient) {
      facts_.flaws.Add(Flaw::kNeedsLenience, where);
      return *image;
    }
    facts_.flaws.Add(Flaw::kDamagedImage, where);
    facts_.damaged.push_back(
        absl::StrFormat("%s: %s%s", where, status.message(),
                        is_forgiven ? "; a recipe that sets lenient can decode it" : ""));
    return std::nullopt;
  }

  // Whether an image that Examine has passed holds a mask's values.
  bool ExamineMask(std::string_view bytes, const std::string& where) {
    if (check_ == Check::kHeader) return true;
    decoder_.set_lenient(check_ == Check::kLenient);
    const absl::Status status = DecodeMask(bytes, decoder_).status();
    if (!status.ok()) NoteUnfitMask(where, Message(status));
    return status.ok();
  }

  void NoteUnfitMask(const std::string& where, const std::string& cause) {
    facts_.flaws.Add(Flaw::kUnfitMask, where);
    facts_.damaged.push_back(where + ": " + cause);
  }

 private:
  const Check check_;
  TarFacts& facts_;
  ImageDecoder decoder_;
  SeekPointRecorder recorder_;
};

// Gathers one sample from its members.
class SampleParser {
 public:
  SampleParser(std::string_view key, ImageExaminer& examiner, const std::vector<std::string>& json_keys)
      : examiner_(examiner), json_keys_(json_keys) {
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
    } else if (IsSourceJson(field, "") && member.size <= kMaxMetadataBytes) {
      ASSIGN_OR_RETURN(std::string text, reader.ReadAll(kMaxMetadataBytes));
      if (!json_keys_.empty() && IsSourceJson(field, text))
        has_bad_json_ |= !PickJsonKeys(text, json_keys_, sample_.record.cells);
      if (IsMetadata(field)) metadata_ = std::move(text);
    } else if (const std::optional<int> rank = ImageFieldRank(field)) {
      const bool is_main = !main_rank_ || *rank < *main_rank_;
      is_ambiguous_ = !is_main && (is_ambiguous_ || rank == main_rank_);
      if (is_main) std::tie(main_rank_, main_field_) = std::tie(rank, field);
      ASSIGN_OR_RETURN(const std::string bytes, reader.ReadAll(kMaxMemberBytes));
      sample_.record.content_hash += ContentHashTerm(field, bytes);
      Picture picture{*rank, where(),
                      examiner_.Examine(bytes, where(), is_main ? &sample_.record.image : nullptr,
                                        records_.emplace_back(FieldRecord{field}).record)};
      const PictureName name = ParsePictureName(field);
      if (name.is_mask && picture.info && !examiner_.ExamineMask(bytes, picture.where)) picture.info.reset();
      auto& best = (name.is_mask ? masks_ : images_).try_emplace(name.frame, picture).first->second;
      if (picture.rank < best.rank) best = std::move(picture);
    }
    return absl::OkStatus();
  }

  FoundSample Finish(const std::string& shown, Flaws& flaws) && {
    const std::string where = shown + ":" + Printable(key());
    CompareMaskSizes();
    sample_.record.seek_points = JoinSeekRecords(std::move(records_), main_field_);
    if (!main_rank_) flaws.Add(Flaw::kNoImage, where);
    if (is_ambiguous_) flaws.Add(Flaw::kSeveralImages, where);
    if (has_bad_json_) flaws.Add(Flaw::kBadJson, where);
    if (sample_.record.label == kNoLabel) flaws.Add(Flaw::kNoLabel, where);
    if (!metadata_.starts_with(kMetadataStart)) return std::move(sample_);
    if (absl::StatusOr<SampleMetadata> metadata = ParseSampleMetadata(metadata_); metadata.ok()) {
      sample_.is_ours = true;
      sample_.record.source_path = std::move(metadata->source_path);
      sample_.class_name = std::move(metadata->class_name);
    }
    return std::move(sample_);
  }

 private:
  struct Picture {
    int rank = 0;
    std::string where;
    std::optional<ImageInfo> info;  // Unset if its fault has been noted.
  };

  void CompareMaskSizes() const {
    for (const auto& [frame, mask] : masks_) {
      const auto found = images_.find(frame);
      if (found == images_.end()) continue;
      const std::optional<ImageInfo>&own = mask.info, &image = found->second.info;
      if (!own || !image) continue;
      const absl::Status fit = CheckMaskSize(own->size(), image->size(), image->orientation);
      if (!fit.ok()) examiner_.NoteUnfitMask(mask.where, Message(fit));
    }
  }

  bool IsMetadata(const std::string& field) const {
    return field == kMetadataField || (field == kShortMetadataField && !fields_.contains(kMetadataField));
  }

  ImageExaminer& examiner_;
  const std::vector<std::string>& json_keys_;
  FoundSample sample_;
  std::set<std::string, std::less<>> fields_;
  std::map<std::optional<uint64_t>, Picture> images_, masks_;  // Those that a reader takes, by frame.
  std::string metadata_;
  std::optional<int> main_rank_;
  std::string main_field_;
  std::vector<FieldRecord> records_;
  bool is_ambiguous_ = false, has_bad_json_ = false;
};

// The size of the header that we write for a member. A name that we cannot write is from another's tar.
absl::StatusOr<uint64_t> OwnHeaderBytes(const MemberName& name, const std::string& shown) {
  const FieldData empty[] = {{name.field, ""}};
  const absl::StatusOr<TarSample> sample = WriteTarSample(name.key, empty, {});
  if (!sample.ok()) return RefuseCompressed(shown);
  return sample->tar.size();
}

}  // namespace

absl::StatusOr<TarFacts> ReadTarSamples(ArchiveReader& reader, Check check,
                                        const std::vector<std::string>& json_keys,
                                        const std::function<absl::Status(FoundSample)>& take) {
  TarFacts facts;
  const auto examiner = std::make_unique<ImageExaminer>(check, facts);
  std::unordered_set<uint64_t> key_hashes;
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
      RETURN_IF_ERROR(take(std::move(*sample).Finish(reader.shown(), facts.flaws)));
      sample.reset();
    }
    if (!sample) {
      sample.emplace(name->key, *examiner, json_keys);
      if (!key_hashes.insert(Hash(name->key)).second)
        facts.flaws.Add(Flaw::kKeyReturns, reader.shown() + ":" + Printable(name->key));
    }
    record.field = name->field;
    RETURN_IF_ERROR(sample->Add(reader, *member, record));
  }
  if (sample) RETURN_IF_ERROR(take(std::move(*sample).Finish(reader.shown(), facts.flaws)));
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
