#include "packer/job/adopt/tar_indexer.h"

#include <fcntl.h>

#include "common/base/descriptor.h"
#include "common/base/hash.h"
#include "common/base/text.h"
#include "common/format/limits.h"
#include "common/format/zstd_seek_table.h"
#include "packer/input/local/labels/found_tables.h"
#include "packer/job/adopt/tar_samples.h"
#include "packer/output/old_output.h"
#include "packer/shard/chunking.h"
#include "packer/shard/seek_point_writer.h"
#include "packer/tar/tar_blocks.h"
#include "packer/tar/tar_writer.h"

namespace shardpack {
namespace {

class TarIndexer {
 public:
  TarIndexer(std::string path, Descriptor file, const std::string& seek_path, std::vector<uint32_t> removed)
      : path_(std::move(path)),
        shown_(Printable(path_)),
        file_(std::move(file)),
        size_(lseek(file_.get(), 0, SEEK_END)),
        seek_(seek_path),
        index_(std::move(removed)) {}

  absl::StatusOr<IndexedTar> Run(const AdoptOptions& options) {
    ASSIGN_OR_RETURN(plain_, CheckKind());
    if (!plain_) RETURN_IF_ERROR(AddChunksOfZstdSeekTable());
    const Log log = [this](const std::string& line) { result_.warnings.push_back(line); };
    if (std::optional<KeyedTable> table = ReadTableBesideTar(path_, options.columns, {.log = log})) {
      for (size_t row = 0; row < table->lines.size(); ++row) table_rows_[table->keys.At(row).Text()] = row;
      table_ = std::move(table->columns);
      std::erase_if(table_, [](const auto& column) { return !CheckColumnName(column.first).ok(); });
    }
    ASSIGN_OR_RETURN(ArchiveReader reader, ArchiveReader::Open(path_, options.stop, log));
    ASSIGN_OR_RETURN(TarFacts facts, ReadTarSamples(reader, options.check, options.columns,
                                                    std::bind_front(&TarIndexer::Take, this)));
    RETURN_IF_ERROR(seek_.Finish());
    if (plain_) {
      RETURN_IF_ERROR(CloseChunk());
      RETURN_IF_ERROR(AddChunksUpTo(size_));
    } else if (facts.data_end + kTarEndBytes != index_.totals().tar_bytes) {
      return RefuseCompressed(shown_);
    }
    result_.flaws = std::move(facts.flaws);
    for (const std::string& line : facts.damaged) log(line);
    if (facts.passed_over > 0)
      Warn(Quantity(facts.passed_over, "link or file without a key and a field",
                    "links or files without a key and a field") +
           ", which webdataset passes over too");

    IndexBuilder::Result built = index_.Finish("");
    result_.shard = std::move(built.shard);
    result_.index = std::move(built.index);
    result_.fields = index_.fields();
    return std::move(result_);
  }

 private:
  void Warn(const std::string& what) {
    result_.warnings.push_back(absl::StrFormat("warning: %s has %s", shown_, what));
  }

  // Whether it is a plain tar. Readers go by the name.
  absl::StatusOr<bool> CheckKind() const {
    ASSIGN_OR_RETURN(ArchiveReader reader, ArchiveReader::Open(path_));
    ASSIGN_OR_RETURN(const ArchiveMember* first, reader.Next());
    const bool named_zstd = ShardInfo{.name = path_}.compression() == Compression::kZstd;
    if (!reader.is_tar()) return Unsupported("%s is not a tar; %s", shown_, RepackAdvice(shown_));
    if (reader.is_plain_tar() && named_zstd)
      return Unsupported("%s is not compressed; rename it to end in .tar", shown_);
    if (!reader.is_plain_tar() && !(named_zstd && (first == nullptr || HasGeneratedKey(first->name))))
      return RefuseCompressed(shown_);
    return reader.is_plain_tar();
  }

  // Valid until the next call.
  absl::StatusOr<std::string_view> Read(uint64_t offset, uint64_t size) {
    const int64_t got = file_.ReadAt(offset, buffer_.Reserve(size + 1), size);
    if (got < 0) return SystemError(errno, "read", path_);
    if (static_cast<uint64_t>(got) < size)
      return Damaged("%s is cut short at byte %d; fetch it again", shown_, offset + got);
    return std::string_view(buffer_.data(), size);
  }

  uint64_t chunked() const { return index_.totals().bytes; }

  absl::Status AddChunk(uint64_t bytes, uint64_t tar_bytes) {
    if (std::max(bytes / 2, tar_bytes) > kMaxChunkBytes) {
      return Unsupported("%s has over %s in one piece at byte %d; %s", shown_, FormatSize(kMaxChunkBytes),
                         chunked(), RepackAdvice(shown_));
    }
    ASSIGN_OR_RETURN(const std::string_view stored, Read(chunked(), bytes));
    index_.AddChunk(bytes, tar_bytes, Hash(stored));
    return absl::OkStatus();
  }

  absl::Status AddChunksOfZstdSeekTable() {
    absl::Status no_table = Damaged(
        "%s does not end in its seek table, so it was cut short or compressed anew; restore it from a copy, "
        "or %s",
        shown_, RepackAdvice(shown_));
    if (size_ < kZstdSeekTableFooterBytes) return no_table;
    ASSIGN_OR_RETURN(const std::string_view footer,
                     Read(size_ - kZstdSeekTableFooterBytes, kZstdSeekTableFooterBytes));
    const uint64_t table_bytes = ZstdSeekTableBytesFromFooter(footer);
    if (table_bytes > std::min(size_, kMaxChunkBytes)) return no_table;
    ASSIGN_OR_RETURN(const std::string_view table, Read(size_ - table_bytes, table_bytes));
    const std::optional<std::vector<ZstdSeekTableEntry>> chunks = ParseZstdSeekTable(table);
    if (!chunks) return no_table;
    for (const ZstdSeekTableEntry& chunk : *chunks) RETURN_IF_ERROR(AddChunk(chunk.bytes, chunk.tar_bytes));
    return chunked() + table_bytes == size_ ? AddChunk(table_bytes, 0) : no_table;
  }

  // For bytes that hold no sample.
  absl::Status AddChunksUpTo(uint64_t end) {
    while (chunked() < end) {
      const uint64_t bytes = std::min(kChunkBytes, end - chunked());
      RETURN_IF_ERROR(AddChunk(bytes, bytes));
    }
    return absl::OkStatus();
  }

  absl::Status CloseChunk() {
    if (open_end_ <= chunked()) return absl::OkStatus();
    const uint64_t start = chunked();
    for (MemberRecord& member : lone_members_) member.offset -= start;
    for (const uint64_t end : ChunkEnds(lone_members_, open_end_ - start)) {
      const uint64_t bytes = start + end - chunked();
      RETURN_IF_ERROR(AddChunk(bytes, bytes));
    }
    return absl::OkStatus();
  }

  // Cuts a plain tar into chunks as ShardWriter does.
  absl::Status AddToChunks(std::vector<MemberRecord> members) {
    const uint64_t end = PaddedEnd(members.back());
    if (open_end_ > chunked() && end - chunked() <= SharedChunkLimit(chunked())) {
      lone_members_.clear();
    } else {
      RETURN_IF_ERROR(CloseChunk());
      if (members.front().offset - chunked() > kChunkBytes)
        RETURN_IF_ERROR(AddChunksUpTo(members.front().offset - kTarBlockBytes));
      lone_members_ = std::move(members);
    }
    open_end_ = end;
    return absl::OkStatus();
  }

  absl::Status Take(FoundSample sample) {
    if (index_.totals().present() == 0) {
      result_.first_key = sample.key;
      result_.first_source_path = sample.record.source_path;
    }
    if (index_.totals().samples == kMaxShardSamples)
      return Unsupported("%s has too many samples; %s", shown_, RepackAdvice(shown_));
    result_.is_ours &= sample.is_ours;
    if (!plain_ && !sample.is_ours) return RefuseCompressed(shown_);
    result_.highest_label = std::max(result_.highest_label, sample.record.label);
    if (sample.class_name && sample.record.label != kNoLabel)
      RETURN_IF_ERROR(NameClass(result_.class_names, sample.record.label, *sample.class_name, path_));
    AddRow(result_.columns, index_.totals().samples, sample.record.cells);
    if (const auto row = table_rows_.find(sample.key); row != table_rows_.end())
      AddRow(result_.columns, index_.totals().samples, RowOf(table_, row->second));
    index_.AddSample(sample.record, 0);
    RETURN_IF_ERROR(seek_.Add(sample.record));
    return plain_ ? AddToChunks(std::move(sample.record.members)) : absl::OkStatus();
  }

  const std::string path_, shown_;
  const Descriptor file_;
  const uint64_t size_;
  SeekPointWriter seek_;
  bool plain_ = true;
  Scratch<char> buffer_;
  IndexBuilder index_;
  IndexedTar result_;
  ColumnSet table_;  // That img2dataset wrote beside the tar.
  std::map<std::string, size_t> table_rows_;
  uint64_t open_end_ = 0;                   // Of the samples that wait for their chunk.
  std::vector<MemberRecord> lone_members_;  // Theirs, if they are just one.
};

}  // namespace

absl::StatusOr<IndexedTar> IndexTar(const std::string& path, const AdoptOptions& options,
                                    const std::string& seek_path, std::vector<uint32_t> removed) {
  Descriptor file = Descriptor::Open(path, O_RDONLY);
  if (!file) return SystemError(errno, "open", path);
  return TarIndexer(path, std::move(file), seek_path, std::move(removed)).Run(options);
}

absl::Status NameClass(std::map<int32_t, std::string>& names, int32_t label, const std::string& name,
                       const std::string& path) {
  const std::string& known = names.try_emplace(label, name).first->second;
  if (known == name) return absl::OkStatus();
  return Mismatch(
      "label %d is the class '%s' in %s but '%s' before, so the shards are of different datasets; %s", label,
      Printable(name), Printable(path), Printable(known), "index them apart, or pack their sources together");
}

}  // namespace shardpack
