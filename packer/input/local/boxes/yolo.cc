#include "packer/input/local/boxes/yolo.h"

#include <set>

#include "common/base/descriptor.h"
#include "common/base/parallel.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "packer/input/local/boxes/yolo_text.h"

namespace shardpack {
namespace {

// On a network mount each small file costs several round trips, so many are read at once.
constexpr size_t kLabelFilesAtOnce = 32, kLabelFilesInMemory = 4096, kLabelFilesSniffed = 64;
constexpr double kShareOfSlack = 0.01;

bool IsDataYaml(std::string_view name) {
  return IsYaml(name) && IsOneOf(AsciiLower(StemOf(name)), {"data", "dataset"});
}

class YoloReader {
 public:
  YoloReader(Draft& draft, Inventory& inventory, BoxFaults& faults, const InputContext& context)
      : draft_(draft), inventory_(inventory), faults_(faults), context_(context) {
    for (const auto& [name, split] : draft.splits) {
      for (const Catalog::Entry& sample : split.catalog.entries()) {
        for (const auto& [file, field] : split.catalog.Members(sample)) {
          if (draft.fields[field] == Field{Field::Role::kOther, "txt"})
            labelled_.emplace_back(&sample, &inventory.files[file]);
        }
      }
    }
  }

  absl::StatusOr<std::optional<YoloTree>> Read() && {
    const absl::Status names = ReadNames();
    if (!LooksLikeYolo()) return std::nullopt;
    RETURN_IF_ERROR(names);
    for (File* file : name_files_) file->fate = Fate::kUsed;
    StartSamples();
    for (size_t first = 0; first < labelled_.size(); first += kLabelFilesInMemory) {
      std::vector<absl::StatusOr<std::vector<YoloRow>>> files(
          std::min(kLabelFilesInMemory, labelled_.size() - first));
      RETURN_IF_ERROR(ParallelFor(files.size(), kLabelFilesAtOnce, [&](size_t i) {
        const absl::StatusOr<std::string> text = TextOf(*labelled_[first + i].second);
        files[i] = text.ok() ? absl::StatusOr<std::vector<YoloRow>>(ParseYoloRows(*text, has_keypoints_))
                             : text.status();
        return CheckNotStopped(context_.stop);
      }));
      for (size_t i = 0; i < files.size(); ++i) {
        RETURN_IF_ERROR(files[i].status());
        RETURN_IF_ERROR(AddRows(*files[i], *labelled_[first + i].first, *labelled_[first + i].second));
      }
    }
    return std::move(tree_);
  }

 private:
  // Whether most of the files that hold anything hold a box in shares. Where classes are declared, any box
  // counts, so that labels in pixels are reported.
  bool LooksLikeYolo() const {
    const auto is_box = [&](const YoloRow& row) {
      const auto [least, most] = std::minmax(row.box.width, row.box.height);
      return row.fault.empty() && least > 0 && (tree_.is_declared || most <= 1 + kShareOfSlack);
    };
    size_t filled = 0, with_boxes = 0;
    const size_t stride = labelled_.size() / kLabelFilesInMemory + 1;
    for (size_t i = 0; i < labelled_.size() && filled < kLabelFilesSniffed; i += stride) {
      const std::string text = TextOf(*labelled_[i].second).value_or("?");
      filled += !Trim(text).empty();
      with_boxes += std::ranges::any_of(ParseYoloRows(text, has_keypoints_), is_box);
    }
    return with_boxes > 0 && with_boxes * 2 >= filled;
  }

  absl::StatusOr<std::string> TextOf(const File& file) const {
    const std::string location = inventory_.Locate(file);
    const TextReading reading{.encoding = context_.encoding, .option = context_.spell("encoding")};
    if (!inventory_.roots[file.root].is_archive) {
      ASSIGN_OR_RETURN(std::string bytes, ReadFile(location, kMaxYoloFileBytes));
      return DecodeText(std::move(bytes), location, reading);
    }
    const auto kept = inventory_.yolo_texts.find({file.root, file.member});
    if (kept != inventory_.yolo_texts.end()) return DecodeText(kept->second, location, reading);
    return Damaged("%s is no list of boxes of up to %s; mend it", Printable(location),
                   FormatSize(kMaxYoloFileBytes));
  }

  absl::StatusOr<YoloNames> NamesIn(const File& file) const {
    ASSIGN_OR_RETURN(const std::string text, TextOf(file));
    if (IsYaml(file.name())) return ParseYoloYaml(text);
    YoloNames listed;
    for (const TextLine& line : SplitList(text))
      listed.names.emplace(listed.names.size(), FromLegacyText(line.text));
    return listed;
  }

  // The first kind of file that names any classes counts. Other YAML files may be about anything.
  absl::Status ReadNames() {
    for (const auto is_kind : {IsDataYaml, IsYaml, IsYoloNameList}) {
      for (File& file : inventory_.files) {
        if (file.fate == Fate::kUsed || !is_kind(file.name())) continue;
        const std::string shown = Printable(inventory_.Locate(file));
        const absl::StatusOr<YoloNames> found = NamesIn(file);
        if (!found.ok() && is_kind != IsYaml)
          return Mismatch("cannot read the classes in %s: %s; mend it", shown, found.status().message());
        if (!found.ok() || found->names.empty()) continue;
        if (!name_files_.empty() && tree_.categories != found->names)
          return Mismatch("%s and %s list different classes; keep one of them, or pack the trees apart",
                          tree_.names_file, shown);
        tree_ = {found->names, shown, IsYaml(file.name())};
        has_keypoints_ = found->has_keypoints;
        name_files_.push_back(&file);
      }
      if (!name_files_.empty()) break;
    }
    return absl::OkStatus();
  }

  // A missing file means no objects. Numbers as names are the ids of COCO's images, which an evaluation
  // needs.
  void StartSamples() {
    std::set<const Catalog::Entry*> with_file;
    for (const auto& [sample, file] : labelled_) with_file.insert(sample);
    for (const auto& [name, split] : draft_.splits) {
      const auto id_of = [](const Catalog::Entry& sample) {
        return ParseInteger<int64_t>(StemOf(BaseName(sample.path())));
      };
      std::set<std::optional<int64_t>> ids;
      for (const Catalog::Entry& sample : split.catalog.entries()) ids.insert(id_of(sample));
      const bool has_ids = ids.size() == split.catalog.size() && !ids.contains(std::nullopt);
      Examples without_file;
      for (const Catalog::Entry& sample : split.catalog.entries()) {
        draft_.objects[sample.path_start] = {has_ids ? id_of(sample) : std::nullopt, 1, 1, /*upright=*/true};
        if (!with_file.contains(&sample)) without_file.Add(sample.path());
      }
      if (without_file.count() == 0) continue;
      context_.log(absl::StrFormat("%s: packing %s without a label file as having no objects: %s",
                                   split.shown, Quantity(without_file.count(), "image"),
                                   without_file.List()));
    }
  }

  absl::Status AddRows(const std::vector<YoloRow>& rows, const Catalog::Entry& sample, const File& file) {
    for (const YoloRow& row : rows) {
      const auto place = [&] {
        return absl::StrFormat("%s, line %d", Printable(inventory_.Locate(file)), row.line);
      };
      if (!row.fault.empty()) {
        RETURN_IF_ERROR(faults_.LeaveOut(place(), row.fault));
      } else if (!tree_.names_file.empty() && !tree_.categories.contains(row.box.label)) {
        RETURN_IF_ERROR(faults_.LeaveOut(
            place(), absl::StrFormat("%s has no class %d", tree_.names_file, row.box.label)));
      } else {
        tree_.categories.try_emplace(row.box.label);
        RETURN_IF_ERROR(faults_.Add(row.box, kShareOfSlack, place, draft_.objects[sample.path_start]));
      }
    }
    return absl::OkStatus();
  }

  Draft& draft_;
  Inventory& inventory_;
  BoxFaults& faults_;
  const InputContext& context_;
  std::vector<std::pair<const Catalog::Entry*, const File*>> labelled_;
  YoloTree tree_;
  std::vector<File*> name_files_;
  bool has_keypoints_ = false;
};

}  // namespace

absl::StatusOr<std::optional<YoloTree>> AddYoloBoxes(Draft& draft, Inventory& inventory, BoxFaults& faults,
                                                     const InputContext& context) {
  if (!draft.fields.contains({Field::Role::kOther, "txt"})) return std::nullopt;
  return YoloReader(draft, inventory, faults, context).Read();
}

}  // namespace shardpack
