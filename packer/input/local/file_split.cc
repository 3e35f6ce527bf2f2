#include "packer/input/local/file_split.h"

#include <fcntl.h>

#include "common/base/descriptor.h"
#include "common/base/text.h"
#include "packer/sample/sample_builder.h"

namespace shardpack {
namespace {

// If a sample's rows differ in a column, as its five captions do, it gets a list of their values.
NamedCells CellsOf(const Catalog::Entry& sample, const Draft& draft) {
  const auto found = draft.extra_rows.find(sample.path_start);
  if (found == draft.extra_rows.end()) return {};
  const auto& rows = found->second;
  if (rows.size() == 1) return RowOf(draft.extras[rows.begin()->first], rows.begin()->second);
  std::map<std::string, std::vector<Cell>, ColumnNameLess> columns;
  for (const auto& [table, row] : rows) {
    for (auto& [name, cell] : RowOf(draft.extras[table], row)) columns[name].push_back(std::move(cell));
  }
  NamedCells cells;
  for (const auto& [name, given] : columns) {
    Cell& joined = cells.emplace_back(name, given[0]).second;
    if (std::ranges::count(given, joined) == std::ssize(given)) continue;
    joined = {.is_list = true};
    for (const Cell& cell : given) std::ranges::copy(cell.values, std::back_inserter(joined.values));
  }
  return cells;
}

class FileSplit final : public InputSplit {
 public:
  FileSplit(std::shared_ptr<const Contents> contents, const Catalog& catalog)
      : contents_(std::move(contents)), inventory_(contents_->inventory), catalog_(catalog) {
    ForEachSpilled(0, catalog.size(), &Spill::Hold);
  }

  size_t size() const override { return catalog_.size(); }
  std::string_view source_path(size_t sample) const override { return catalog_[sample].path(); }
  uint64_t order(size_t sample) const override { return catalog_[sample].order; }

  SampleInput Outline(size_t sample) const override {
    SampleInput outline{.source_path = source_path(sample), .label = catalog_[sample].label};
    for (const auto& [file, field] : catalog_.Members(catalog_[sample]))
      outline.fields.push_back(
          {contents_->draft.fields[field], {}, std::string(inventory_.files[file].path())});
    outline.cells = CellsOf(catalog_[sample], contents_->draft);
    const auto& objects = contents_->draft.objects;
    if (const auto found = objects.find(catalog_[sample].path_start); found != objects.end()) {
      outline.objects = found->second;
      outline.cells.emplace_back(kObjectCountColumn, Cell::Of(int64_t{std::ssize(found->second.objects)}));
    }
    return outline;
  }

  std::string Locate(size_t sample) const override {
    const File& first = inventory_.files[catalog_.Members(catalog_[sample])[0].file];
    const std::string_view path = source_path(sample);
    return inventory_.roots[first.root].Locate(first.path().starts_with(path) ? path : "");
  }

  absl::StatusOr<Facts> Examine(size_t sample) const override {
    Facts all;
    for (const Catalog::Member& member : catalog_.Members(catalog_[sample])) {
      const File& file = inventory_.files[member.file];
      const Root& root = inventory_.roots[file.root];
      const std::string location = root.is_archive ? "" : inventory_.Locate(file);
      struct stat facts {};
      if (!root.is_archive && stat(location.c_str(), &facts) != 0)
        return SystemError(errno, "read", location);
      all.Add(root.is_archive ? Facts{file.bytes, root.stamp}
                              : Facts{static_cast<uint64_t>(facts.st_size), StampOf(facts)});
    }
    return all;
  }

  absl::StatusOr<Facts> Read(size_t sample, SampleInput& outline, const Allocate& allocate) const override {
    if (const auto fault = inventory_.faults.find(catalog_[sample].path_start);
        fault != inventory_.faults.end())
      return Damaged("%s", fault->second);
    Facts all;
    FieldInput* field = outline.fields.data();
    for (const Catalog::Member& member : catalog_.Members(catalog_[sample])) {
      const File& file = inventory_.files[member.file];
      const absl::StatusOr<uint64_t> stamp = ReadFile(file, order(sample), allocate, field->bytes);
      RETURN_IF_ERROR(InFile(stamp.status(), file.path(), outline.source_path));
      all.Add({field++->bytes.size(), *stamp});
      if (all.bytes > kMaxSampleBytes)
        return Unsupported("its files are larger than the limit of %s in all", FormatSize(kMaxSampleBytes));
    }
    return all;
  }

  void PassTo(size_t sample) const override {
    ForEachSpilled(std::exchange(passed_, sample), sample, &Spill::Release);
  }

 private:
  void ForEachSpilled(size_t begin, size_t end, void (Spill::*call)(uint64_t)) const {
    for (size_t sample = begin; contents_->spill && sample < end; ++sample) {
      for (const Catalog::Member& member : catalog_.Members(catalog_[sample])) {
        const uint64_t position = inventory_.files[member.file].position;
        if (position != File::kNotSpilled && contents_->spill->Covers(order(sample)))
          (*contents_->spill.*call)(position);
      }
    }
  }

  // Reads the file into memory from `allocate`, points `bytes` at it, and returns the file's stamp.
  absl::StatusOr<uint64_t> ReadFile(const File& file, uint64_t order, const Allocate& allocate,
                                    std::string_view& bytes) const {
    const auto make_room = [&](uint64_t size) -> absl::StatusOr<char*> {
      if (size > kMaxFileBytes)
        return Unsupported("it is larger than the limit of %s", FormatSize(kMaxFileBytes));
      char* room = allocate(size);
      if (room == nullptr) return absl::CancelledError();
      bytes = {room, size};
      return room;
    };
    const std::string location = inventory_.Locate(file);
    if (const Root& root = inventory_.roots[file.root]; root.is_archive) {
      ASSIGN_OR_RETURN(char* out, make_room(file.bytes));
      if (file.position == File::kNotSpilled)
        return IoError("%s belongs to another part of the pack", Printable(location));
      if (contents_->spill->IsInPlace(file.position, order)) contents_->spill->Warm(file.position);
      RETURN_IF_ERROR(contents_->spill->Read(file.position, out, file.bytes));
      return root.stamp;
    }
    // O_NONBLOCK keeps a named pipe from making this wait for a writer.
    const Descriptor descriptor = Descriptor::Open(location, O_RDONLY | O_NONBLOCK);
    struct stat facts {};
    if (!descriptor || fstat(descriptor.get(), &facts) != 0) return SystemError(errno, "read", location);
    if (!S_ISREG(facts.st_mode)) return Unsupported("it is not a regular file");
    ASSIGN_OR_RETURN(char* out, make_room(facts.st_size));
    const int64_t got = descriptor.ReadAt(0, out, facts.st_size);
    if (got < 0) return SystemError(errno, "read", location);
    if (got != facts.st_size)
      return IoError("%s changed while it was read; pack again when it is complete", Printable(location));
    return StampOf(facts);
  }

  const std::shared_ptr<const Contents> contents_;
  const Inventory& inventory_;
  const Catalog& catalog_;
  mutable size_t passed_ = 0;
};

}  // namespace

std::unique_ptr<InputSplit> NewFileSplit(std::shared_ptr<const Contents> contents, const Catalog& catalog) {
  return std::make_unique<FileSplit>(std::move(contents), catalog);
}

}  // namespace shardpack
