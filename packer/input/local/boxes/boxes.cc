#include "packer/input/local/boxes/boxes.h"

#include "common/base/text.h"
#include "common/base/units.h"
#include "common/dataset/sample_names.h"
#include "packer/input/local/boxes/yolo.h"
#include "packer/input/local/labels/coverage.h"
#include "packer/input/local/labels/labelling.h"

namespace shardpack {
namespace {

void DropClassFolders(Draft& draft) {
  draft.labels = {};
  for (auto& [name, split] : draft.splits) {
    split.class_folders.clear();
    for (Catalog::Entry& sample : split.catalog.entries()) sample.label = kNoLabel;
  }
}

void PointToCocoFile(const Inventory& inventory, const InputContext& context) {
  for (const File& file : inventory.files) {
    const std::string name = AsciiLower(file.name());
    if (file.fate == Fate::kUsed ||
        !(name.ends_with(".coco.json") || (name.starts_with("instances") && name.ends_with(".json"))))
      continue;
    return context.log(absl::StrFormat("%s looks like COCO's annotations; %s packs its boxes%s",
                                       Printable(inventory.Locate(file)), context.spell("boxes", "FILE"),
                                       inventory.roots[file.root].is_archive ? ", once it is unpacked" : ""));
  }
}

}  // namespace

absl::StatusOr<Boxes> Boxes::Read(const InputOptions& options, const InputContext& context) {
  Boxes boxes(options, context);
  for (std::string path : options.boxes) {
    const std::string split = TakeSplitName(path);
    ASSIGN_OR_RETURN(boxes.files_.emplace_back(), CocoFile::Read(path, boxes.faults_, context));
    boxes.files_.back().split = split;
  }
  return boxes;
}

absl::Status Boxes::AddTo(Draft& draft, Inventory& inventory, const std::vector<std::string>& known_classes) {
  classes_ = known_classes;
  std::set<std::string> splits;
  for (CocoFile& file : files_) {
    RETURN_IF_ERROR(AddClasses(file.categories, file.shown));
    RETURN_IF_ERROR(Match(file, draft, inventory, splits));
    if (file.has_outlines)
      notes_.push_back("Packed the boxes of " + file.shown + ", but not its segmentations or keypoints");
  }
  if (!std::exchange(files_, {}).empty()) {
    RETURN_IF_ERROR(DropUnlisted(splits, draft, inventory));
    RETURN_IF_ERROR(faults_.Finish(notes_));
    DropClassFolders(draft);
  } else if (!draft.patterns.empty() && options_.layout != Layout::kClips) {
    // The user did not ask for these boxes, so the images are packed even if the boxes cannot be.
    const absl::Status status = AddYolo(draft, inventory);
    if (Mismatch.Matches(status) || (Damaged.Matches(status) && !context_.strict)) {
      context_.log("warning: packing the txt files without taking them as YOLO's boxes: " + Message(status));
      draft.objects.clear();
    } else {
      RETURN_IF_ERROR(status);
    }
    if (draft.objects.empty()) PointToCocoFile(inventory, context_);
  }
  inventory.yolo_texts.clear();
  for (auto& [name, split] : draft.splits) split.needs_labels &= draft.objects.empty();
  return absl::OkStatus();
}

absl::Status Boxes::AddYolo(Draft& draft, Inventory& inventory) {
  ASSIGN_OR_RETURN(const std::optional<YoloTree> tree, AddYoloBoxes(draft, inventory, faults_, context_));
  if (!tree) return absl::OkStatus();
  RETURN_IF_ERROR(faults_.Finish(notes_));
  // Beside a data.yaml, folders usually stand for cameras or videos, unless they are named like classes.
  bool keeps_labels = !options_.labels.files.empty();
  for (size_t label = 0; label < draft.labels.size(); ++label) {
    const std::string& name = draft.labels[label].text;
    const auto is_named = [&](const auto& category) { return category.second == name; };
    keeps_labels |= !tree->is_declared || options_.layout != Layout::kAuto || !options_.files.empty() ||
                    std::ranges::any_of(tree->categories, is_named) || std::ranges::count(classes_, name) > 0;
  }
  std::string line = "taking the txt files as YOLO's boxes";
  if (keeps_labels) {
    context_.log(line + ", whose labels stay plain numbers, since the classes are those of the images");
    return absl::OkStatus();
  }
  RETURN_IF_ERROR(AddClasses(tree->categories, tree->names_file));
  if (!tree->names_file.empty()) line += ", with the classes of " + tree->names_file;
  if (draft.labels.size() > 0)
    line += "; " + context_.spell("layout", "classes") + " labels the images by their folders";
  context_.log(line);
  DropClassFolders(draft);
  return absl::OkStatus();
}

absl::Status Boxes::Match(CocoFile& file, Draft& draft, const Inventory& inventory,
                          std::set<std::string>& splits) {
  RETURN_IF_ERROR(CheckSplitExists(file.split, file.shown, draft));
  std::vector<std::pair<const Catalog::Entry*, const Split*>> samples;
  for (const auto& [name, split] : draft.splits) {
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      if (file.split.empty() || file.split == name) samples.emplace_back(&sample, &split);
    }
  }
  std::vector<std::string_view> names;
  names.reserve(file.images.size());
  for (const CocoFile::Image& image : file.images) names.emplace_back(image.file_name);
  NamingRule rule;
  for (const Root& root : inventory.roots) rule.root_names.insert(root.name);
  const auto for_each_path = [&](const SampleNames::Visit& visit) {
    for (size_t i = 0; i < samples.size(); ++i) visit(i, samples[i].first->path());
    return absl::OkStatus();
  };
  ASSIGN_OR_RETURN(const SampleNames matches, SampleNames::Match(names, for_each_path, rule));
  // Labelling tools write the paths of their own storage.
  bool fits_any = false;
  for (size_t row = 0; row < names.size(); ++row) fits_any |= !matches.Of(row).empty();
  const auto has_folders = [](std::string_view name) { return BaseName(name) != name; };
  if (std::ranges::any_of(names, has_folders) && !fits_any) {
    for (CocoFile::Image& image : file.images) image.file_name = std::string(BaseName(image.file_name));
    return Match(file, draft, inventory, splits);
  }

  draft.objects.reserve(draft.objects.size() + names.size());
  draft.extra_rows.reserve(draft.extra_rows.size() + names.size());
  Examples without_file;
  ColumnSet& columns = draft.extras.emplace_back();
  for (uint32_t row = 0; row < names.size(); ++row) {
    AddRow(columns, row, {{"image_id", file.images[row].id}});
    const std::span<const NameMatch> found = matches.Of(row);
    if (found.empty()) {
      without_file.Add(names[row]);
      continue;
    }
    const auto [sample, split] = samples[found[0].sample];
    if (found.size() > 1) {
      return Mismatch(
          "in %s, '%s' could be %s or %s; write more of the path there, or name the split, as in %s",
          file.shown, Printable(names[row]), Printable(sample->path()),
          Printable(samples[found[1].sample].first->path()), context_.spell("boxes", "train=FILE"));
    }
    if (!draft.objects.emplace(sample->path_start, std::move(file.images[row].boxes)).second)
      return Mismatch("%s lists %s, which has its boxes already; list each image once", file.shown,
                      Printable(sample->path()));
    draft.extra_rows[sample->path_start].emplace_back(draft.extras.size() - 1, row);
    splits.insert(split->name);
  }
  if (without_file.count() == names.size()) {
    return Mismatch(
        "%s names no file of the source: it has %s, and the source has %s; check that they belong together",
        file.shown, without_file.List(), Printable(samples[0].first->path()));
  }
  if (without_file.count() > 0)
    context_.log(absl::StrFormat("%s lists %s without a file: %s", file.shown,
                                 Quantity(without_file.count(), "image"), without_file.List()));
  return absl::OkStatus();
}

// Nobody has said that such an image is empty, so it would teach a detector to overlook things.
absl::Status Boxes::DropUnlisted(const std::set<std::string>& splits, Draft& draft,
                                 Inventory& inventory) const {
  const Unlabelled choice = options_.labels.unlabelled.value_or(Unlabelled::kSkip);
  Examples unlisted;
  for (const std::string& name : splits) {
    Split& split = draft.splits[name];
    const auto is_unlisted = [&](const Catalog::Entry& sample) {
      return !draft.objects.contains(sample.path_start);
    };
    for (const Catalog::Entry& sample : split.catalog.entries()) {
      if (!is_unlisted(sample)) continue;
      unlisted.Add(sample.path());
      if (choice == Unlabelled::kKeep) draft.objects.try_emplace(sample.path_start);
    }
    DropUnlabelled(split, inventory, is_unlisted);
  }
  if (unlisted.count() == 0) return absl::OkStatus();
  const std::string images =
      Quantity(unlisted.count(), "image") + " that the annotations do not list: " + unlisted.List();
  return ReportUnlabelled(choice,
                          {.samples = images,
                           .remedy = "list them",
                           .keeping = "keeping, without objects,",
                           .effect_of_keep = "packs them without objects"},
                          context_);
}

absl::Status Boxes::AddClasses(const std::map<int32_t, std::string>& categories, const std::string& shown) {
  for (const auto& [label, name] : categories) {
    while (std::ssize(classes_) <= label) classes_.push_back(std::to_string(classes_.size()));
    if (name.empty() || name == classes_[label]) continue;
    if (classes_[label] != std::to_string(label)) {
      return Mismatch(
          "%s calls the class %d '%s', which is '%s' in another file, in the list of classes or in the "
          "output; give each class one id in all files, or pack them apart and join the datasets with "
          "'shardpack build'",
          shown, label, Printable(name), Printable(classes_[label]));
    }
    classes_[label] = name;
  }
  return absl::OkStatus();
}

}  // namespace shardpack
