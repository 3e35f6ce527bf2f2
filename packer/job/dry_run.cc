#include "packer/job/dry_run.h"

#include "absl/strings/str_join.h"
#include "common/base/file_names.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/dataset/stored_dataset.h"
#include "common/format/fields.h"

namespace shardpack {
namespace {

constexpr size_t kSamplesShown = 3, kNamesShown = 10, kCellBytesShown = 60;

std::string ListSome(std::vector<std::string> names) {
  const size_t more = names.size() - std::min(names.size(), kNamesShown);
  names.resize(names.size() - more);
  return Printable(absl::StrJoin(names, ", ")) + (more > 0 ? " and " + FormatCount(more) + " more" : "");
}

// An image's real format is not known before it is read.
std::string ShownName(const Field& field) {
  std::string name(WithoutFrame(field.name));
  if (field.role == Field::Role::kOther || field.role == Field::Role::kNamedImage) return name;
  return name.empty() ? (field.name.empty() ? "image" : "frames") : name.substr(0, name.size() - 1);
}

std::string DescribeSample(const SampleInput& sample, const std::vector<std::string>& classes) {
  std::vector<std::string> parts = {
      sample.label == kNoLabel ? "no label"
                               : absl::StrFormat("label %d (%s)", sample.label, classes[sample.label])};
  for (const FieldInput& input : sample.fields) {
    if (input.path != sample.source_path && !input.path.ends_with('.'))
      parts.push_back(ShownName(input.field) + " from " + input.path);
  }
  if (sample.objects) parts.push_back(Quantity(sample.objects->objects.size(), "box", "boxes"));
  for (const auto& [name, cell] : sample.cells)
    parts.push_back(name + "=" + cell.Json().substr(0, kCellBytesShown));
  return "    " + Printable(sample.source_path) + ": " + ListSome(std::move(parts));
}

void DescribeSplit(const InputSplit& split, const std::string& folder, std::vector<std::string>& lines) {
  const std::vector<std::string>& classes = split.settings.classes;
  std::map<std::string, uint64_t> fields;
  std::vector<uint64_t> counts(classes.size());
  uint64_t unlabelled = 0;
  for (size_t i = 0; i < split.size(); ++i) {
    const SampleInput sample = split.Outline(i);
    if (sample.objects) ++fields[kObjectsField];
    if (sample.objects && sample.label == kNoLabel) {
      for (const SampleObjects::Object& box : sample.objects->objects) {
        if (box.label < std::ssize(counts)) ++counts[box.label];
      }
    } else {
      ++(sample.label == kNoLabel ? unlabelled : counts[sample.label]);
    }
    for (const FieldInput& input : sample.fields) ++fields[ShownName(input.field)];
  }
  const auto counted = [&](const std::string& name, uint64_t count) {
    return split.rows ? name : name + " (" + FormatCount(count) + ")";
  };
  lines.push_back(absl::StrFormat("%s: %s of %s%s", Printable(folder),
                                  Quantity(split.rows.value_or(split.size()), split.rows ? "row" : "sample"),
                                  Quantity(classes.size(), "class", "classes"),
                                  split.rows ? ", judged by the first rows" : ""));
  std::vector<std::string> names;
  for (size_t label = 0; label < classes.size(); ++label)
    names.push_back(counted(classes[label], counts[label]));
  if (!names.empty()) lines.push_back("  classes: " + ListSome(std::exchange(names, {})));
  if (unlabelled > 0 && !classes.empty() && !split.rows)
    lines.push_back("  without a label: " + FormatCount(unlabelled));
  for (const auto& [name, count] : fields) names.push_back(counted(name, count));
  if (!names.empty()) lines.push_back("  fields: " + ListSome(std::exchange(names, {})));
  for (const ColumnInfo& column : split.settings.columns)
    names.push_back(column.name + " (" + column.type.Name() + ")");
  names.insert(names.end(), split.settings.json_keys.begin(), split.settings.json_keys.end());
  if (!names.empty()) lines.push_back("  columns: " + ListSome(std::move(names)));
  lines.emplace_back("  samples:");
  for (size_t i = 0; i < std::min(split.size(), kSamplesShown); ++i)
    lines.push_back(DescribeSample(split.Outline(i), classes));
}

// The classes whose labels an append, or a pack of one split, must keep.
std::vector<std::string> ClassesInOutput(const PackOptions& options) {
  const DatasetOptions quiet{.log = [](const std::string&) {}};
  const std::string output = WithoutEndSlashes(options.output);
  const std::string parent = SplitLocation(output).folder;
  std::vector<std::string> folders;
  const auto siblings = StoredDataset::ListSplits(parent, quiet).value_or(std::vector<std::string>());
  if (std::ranges::count(siblings, SplitLocation(output).name) > 0) {
    for (const std::string& split : siblings) folders.push_back(JoinPath(parent, split));
  }
  if (options.append) {
    folders.push_back(output);
    for (const std::string& split :
         StoredDataset::ListSplits(output, quiet).value_or(std::vector<std::string>()))
      folders.push_back(JoinPath(output, split));
  }
  for (const std::string& folder : folders) {
    if (const auto dataset = StoredDataset::Open(folder, quiet); dataset.ok())
      return (*dataset)->manifest().classes;
  }
  return {};
}

}  // namespace

absl::StatusOr<PackSummary> DescribePack(const PackOptions& options) {
  InputContext context = ContextFor(options);
  context.known_classes = ClassesInOutput(options);
  ASSIGN_OR_RETURN(const Input input, OpenInput(options.input, context));
  PackSummary summary;
  for (const auto& split : input.splits) {
    const std::string folder = JoinPath(options.output, split->name);
    summary.splits.push_back({folder, split->rows.value_or(split->size()), split->settings.classes.size()});
    DescribeSplit(*split, folder, summary.notes);
  }
  if (!input.patterns.empty())
    summary.notes.push_back("Patterns: " + SpellOptions(input.patterns, options.spell));
  summary.notes.insert(summary.notes.end(), input.notes.begin(), input.notes.end());
  summary.notes.emplace_back("This was a dry run: no image was checked, and nothing was written");
  return summary;
}

}  // namespace shardpack
