#include "packer/input/packed/packed_split.h"

#include "common/base/text.h"
#include "common/dataset/sample_reads.h"
#include "common/dataset/subset.h"

namespace shardpack {
namespace {

// The role and name from which the sample builder makes a field of this name again. `is_frame` says that the
// packer named it after its real format, and that it is no mask.
Field FieldLike(const std::string& name, bool is_frame) {
  if (!ImageFieldRank(name)) return {Field::Role::kOther, AsFieldName(name)};
  const std::string prefix = name.substr(0, name.rfind('.') + 1);
  if (WithoutFrame(name) == "mask.png") return {Field::Role::kMask, prefix};
  return is_frame ? Field{Field::Role::kImage, prefix} : Field{Field::Role::kNamedImage, AsFieldName(name)};
}

// The other rows become null, so that a narrow selection holds few texts in memory.
ColumnSet OnlyRows(const ColumnSet& columns, const std::vector<uint32_t>& rows) {
  ColumnSet kept;
  for (const uint32_t row : rows) AddRow(kept, row, RowOf(columns, row));
  return kept;
}

// Empty if the field is some other JSON of that name.
absl::StatusOr<std::string> RelabelObjects(std::string_view text, const std::vector<int32_t>& labels,
                                           const Manifest& manifest) {
  absl::StatusOr<SampleObjects> parsed = SampleObjects::Parse(text);
  if (!parsed.ok()) return "";
  for (SampleObjects::Object& box : parsed->objects) {
    if (box.label >= std::ssize(labels)) continue;
    if (labels[box.label] == kNoLabel)
      return Mismatch("there are boxes of the class '%s', which the list of classes lacks; add it",
                      Printable(manifest.classes[box.label]));
    box.label = labels[box.label];
  }
  return parsed->Serialize();
}

}  // namespace

absl::Status PackedSplit::Add(const std::shared_ptr<StoredDataset>& dataset,
                              const std::vector<std::string>& where, const std::vector<int32_t>& labels) {
  ASSIGN_OR_RETURN(const SampleTable table, SelectSubset(*dataset, {.where = where}));
  std::shared_ptr<const std::vector<int32_t>> changed;
  for (int32_t label = 0; label < std::ssize(labels) && !changed; ++label) {
    if (labels[label] != label) changed = std::make_shared<const std::vector<int32_t>>(labels);
  }
  for (size_t number = 0; number < table.size(); ++number) {
    if (table[number].empty()) continue;
    ASSIGN_OR_RETURN(const std::vector<std::string> paths, dataset->SourcePaths(number));
    ASSIGN_OR_RETURN(const std::vector<int32_t> own, dataset->Labels(number));
    for (const uint32_t position : table[number]) {
      const int32_t label = own[position] == kNoLabel ? kNoLabel : labels[own[position]];
      if (label == kNoLabel && own[position] != kNoLabel) {
        return Mismatch(
            "%s has samples of the class '%s', which the list of classes lacks; add it, or filter them out",
            dataset->storage().Describe(""), Printable(dataset->manifest().classes[own[position]]));
      }
      samples_.push_back({Hash(paths[position], seed_), paths_.View(paths[position]),
                          static_cast<uint32_t>(shards_.size()), position, label});
    }
    ASSIGN_OR_RETURN(ColumnSet columns, dataset->ReadStoredColumns(number));
    shards_.push_back(
        {dataset, number, where.empty() ? std::move(columns) : OnlyRows(columns, table[number]), changed});
  }
  return absl::OkStatus();
}

Examples PackedSplit::Shuffle() {
  std::ranges::sort(samples_, {}, [](const Sample& sample) {
    return std::tie(sample.order, sample.path, sample.shard, sample.position);
  });
  Examples repeated;
  for (size_t i = 1; i < samples_.size(); ++i) {
    if (samples_[i].path == samples_[i - 1].path) repeated.Add(samples_[i].path);
  }
  return repeated;
}

SampleInput PackedSplit::Outline(size_t sample) const {
  const Sample& kept = samples_[sample];
  return {.source_path = kept.path,
          .label = kept.label,
          .cells = RowOf(shards_[kept.shard].columns, kept.position),
          .was_shrunk = shards_[kept.shard].dataset->manifest().short_side > 0};
}

std::string PackedSplit::Locate(size_t sample) const {
  return absl::StrFormat("%s:%s", shards_[samples_[sample].shard].dataset->storage().Describe(""),
                         samples_[sample].path);
}

absl::StatusOr<InputSplit::Facts> PackedSplit::Examine(size_t sample) const {
  const Shard& shard = shards_[samples_[sample].shard];
  const ShardInfo& info = shard.dataset->manifest().shards[shard.number];
  return Facts{info.bytes / info.present(), info.hash};
}

absl::StatusOr<InputSplit::Facts> PackedSplit::Read(size_t sample, SampleInput& outline,
                                                    const Allocate& allocate) const {
  const Shard& shard = shards_[samples_[sample].shard];
  const absl::StatusOr<LoadedSample> loaded =
      LoadSample(*shard.dataset, shard.dataset->first_id(shard.number) + samples_[sample].position, {},
                 /*salvage=*/false);
  // Unlike a bad image in a folder, damage to a dataset can be mended from a copy, so no sample is left out
  // for it.
  if (!loaded.ok()) return IoError("%s", loaded.status().message());

  std::optional<SampleMetadata> metadata;
  std::vector<LoadedSample::Field> fields;
  for (const LoadedSample::Field& field : loaded->fields) {
    std::optional<SampleMetadata> own = AsOwnMetadata(field.name, field.data, outline.source_path);
    if (own) {
      metadata = std::move(own);
    } else {
      fields.push_back(field);
    }
  }
  if (const auto main = FindMainImage(fields, &LoadedSample::Field::name); main != fields.end())
    std::rotate(fields.begin(), main, main + 1);

  const std::string cls = std::to_string(outline.label);
  for (const auto& [name, stored, seek_points] : fields) {
    const std::string* path = metadata ? metadata->PathOf(name) : nullptr;
    // The builder writes the label anew. It stays a file only if it was one.
    if (name == "cls" && fields.size() > 1 && (outline.label == kNoLabel || (metadata && path == nullptr)))
      continue;
    std::string relabelled;
    if (name == kObjectsField && shard.labels && outline.label == kNoLabel) {
      ASSIGN_OR_RETURN(relabelled, RelabelObjects(stored, *shard.labels, shard.dataset->manifest()));
    }
    const std::string_view bytes = name == "cls" ? cls : relabelled.empty() ? stored : relabelled;
    char* memory = allocate(bytes.size());
    if (memory == nullptr) return absl::CancelledError();
    std::ranges::copy(bytes, memory);
    const PictureName picture = ParsePictureName(name);
    const bool is_frame = metadata && !picture.is_mask &&
                          (metadata->files.empty() ||
                           (picture.frame && WithoutFrame(name).find('.') == std::string_view::npos));
    const std::string source(outline.source_path);
    outline.fields.push_back({FieldLike(name, is_frame),
                              {memory, bytes.size()},
                              path != nullptr ? *path
                              : metadata      ? source
                                              : absl::StrFormat("%s.%s", source, name)});
  }
  if (outline.fields.empty()) return Damaged("it holds nothing but its metadata");
  return Examine(sample);
}

}  // namespace shardpack
