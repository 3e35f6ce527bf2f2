#include "packer/input/local/boxes/coco.h"

#include <cmath>
#include <deque>
#include <filesystem>
#include <fstream>
#include <sstream>

#include "absl/strings/numbers.h"
#include "common/base/text.h"
#include "common/base/units.h"
#include "common/format/json_lists.h"
#include "packer/input/local/catalog.h"
#include "packer/input/local/labels/class_numbers.h"

namespace shardpack {
namespace {

const Cell& MemberOf(const NamedCells& members, std::string_view key) {
  static const Cell kNull;
  for (const auto& [name, cell] : members) {
    if (IsSameColumnName(name, key)) return cell;
  }
  return kNull;
}

// Exporters write numbers as 3, 3.0 or "3". Anything else gives NaN.
double NumberIn(const Scalar& value) {
  if (const auto* whole = std::get_if<int64_t>(&value)) return static_cast<double>(*whole);
  if (const auto* real = std::get_if<double>(&value)) return *real;
  if (const auto* flag = std::get_if<bool>(&value)) return *flag;
  double number = 0;
  return absl::SimpleAtod(std::get<std::string>(value), &number) ? number : NAN;
}

double NumberIn(const Cell& cell) { return cell.is_list || cell.is_null() ? NAN : NumberIn(cell.values[0]); }

// One spelling for an id, however it was written.
std::string IdIn(const Cell& cell) {
  const std::string text = cell.Text();
  const std::optional<int64_t> whole =
      ParseInteger<int64_t>(std::string_view(text).substr(0, text.size() - (text.ends_with(".0") ? 2 : 0)));
  return whole ? std::to_string(*whole) : text;
}

std::optional<int32_t> LabelIn(const Cell& cell) {
  const double number = NumberIn(cell);
  if (number >= 0 && number <= kLargestLabel && number == std::floor(number))
    return static_cast<int32_t>(number);
  return std::nullopt;
}

// The lists may come in any order, so annotations wait until all images are known. Sorting them is then
// quicker than looking up each one's image in a large table.
class CocoReader {
 public:
  CocoReader(const std::string& shown, BoxFaults& faults) : file_{shown}, faults_(faults) {}

  absl::Status Take(const std::string& list, const NamedCells& members) {
    if (IsSameColumnName(list, "annotations")) return TakeAnnotation(members);
    if (IsSameColumnName(list, "images")) return TakeImage(members);
    if (!IsSameColumnName(list, "categories")) return absl::OkStatus();
    ASSIGN_OR_RETURN(const int32_t label, Category(MemberOf(members, "id")));
    const std::string name = MemberOf(members, "name").Text();
    if (const auto [known, is_new] = file_.categories.try_emplace(label, name);
        is_new || known->second == name)
      return absl::OkStatus();
    return Damaged("it has two categories with the id %d", label);
  }

  absl::StatusOr<CocoFile> Finish() && {
    if (file_.images.empty())
      return Damaged("%s has no list \"images\"; give a file like COCO's instances_train2017.json",
                     file_.shown);
    if (!annotations_.empty() && std::ranges::none_of(annotations_, &Annotation::has_box))
      return Damaged("no annotation in %s has a \"bbox\"; give the file of instances", file_.shown);
    std::ranges::sort(annotations_, {},
                      [](const Annotation& each) { return std::tie(each.image, each.position); });
    for (; !annotations_.empty(); annotations_.pop_front()) RETURN_IF_ERROR(Place(annotations_.front()));
    return std::move(file_);
  }

 private:
  // Whether an image's id is a text, and then its number in `text_ids_`, or else the id itself.
  using ImageKey = std::pair<bool, int64_t>;

  struct Annotation {
    SampleObjects::Object box;
    ImageKey image;
    std::optional<int64_t> id;
    uint64_t position;
    bool has_box;
  };

  ImageKey KeyOf(const std::string& id) {
    const std::optional<int64_t> whole = ParseInteger<int64_t>(id);
    return whole ? ImageKey(false, *whole) : ImageKey(true, text_ids_.Number(id));
  }

  static absl::StatusOr<int32_t> Category(const Cell& id) {
    if (const std::optional<int32_t> label = LabelIn(id)) return *label;
    return Damaged("it has the category id %s, which is no whole number from 0 to %s", Printable(id.Json()),
                   FormatCount(kLargestLabel));
  }

  absl::Status TakeImage(const NamedCells& members) {
    const std::string id = IdIn(MemberOf(members, "id"));
    std::string name = MemberOf(members, "file_name").Text();
    if (name.empty()) name = BaseName(MemberOf(members, "coco_url").Text());
    if (id.empty() || name.empty())
      return Damaged("its image number %d lacks an \"id\" or a \"file_name\"", file_.images.size() + 1);
    if (const auto [known, is_new] = images_.try_emplace(KeyOf(id), file_.images.size()); !is_new) {
      const std::string& other = file_.images[known->second].file_name;
      if (other == name) return absl::OkStatus();
      return Damaged("it gives the id %s to both %s and %s", Printable(id), Printable(other),
                     Printable(name));
    }
    SampleObjects boxes{ParseInteger<int64_t>(id), NumberIn(MemberOf(members, "width")),
                        NumberIn(MemberOf(members, "height"))};
    if (!(boxes.width > 1 && boxes.height > 0 && boxes.width + boxes.height < INT32_MAX))
      boxes.width = boxes.height = 0;
    file_.images.push_back(
        {std::move(name), boxes.image_id ? Cell::Of(*boxes.image_id) : Cell::Of(id), boxes});
    return absl::OkStatus();
  }

  absl::Status TakeAnnotation(const NamedCells& members) {
    const std::vector<Scalar>& numbers = MemberOf(members, "bbox").values;
    const auto number = [&](size_t i) { return numbers.size() == 4 ? NumberIn(numbers[i]) : NAN; };
    Annotation annotation{
        {number(0), number(1), number(2), number(3), 0, NumberIn(MemberOf(members, "iscrowd")) == 1},
        KeyOf(IdIn(MemberOf(members, "image_id"))),
        ParseInteger<int64_t>(IdIn(MemberOf(members, "id"))),
        annotations_.size() + 1,
        !numbers.empty()};
    if (annotation.has_box) {
      ASSIGN_OR_RETURN(annotation.box.label, Category(MemberOf(members, "category_id")));
    }
    for (const char* key : {"segmentation", "keypoints"})
      file_.has_outlines |= !MemberOf(members, key).values.empty();
    annotations_.push_back(annotation);
    return absl::OkStatus();
  }

  absl::Status Place(const Annotation& annotation) {
    const auto listed = images_.find(annotation.image);
    CocoFile::Image* const image = listed == images_.end() ? nullptr : &file_.images[listed->second];
    const auto place = [&] {
      return absl::StrFormat("%s, annotation %s%d%s", file_.shown, annotation.id ? "" : "number ",
                             annotation.id.value_or(annotation.position),
                             image ? " of " + Printable(image->file_name) : "");
    };
    if (const auto [is_text, id] = annotation.image; image == nullptr)
      return faults_.LeaveOut(
          place(), "no image has its id '" + (is_text ? Printable(text_ids_[id]) : std::to_string(id)) + "'");
    if (!annotation.has_box) return faults_.LeaveOut(place(), "it has no box");
    file_.categories.try_emplace(annotation.box.label);
    return faults_.Add(annotation.box, /*slack=*/1, place, image->boxes);
  }

  CocoFile file_;
  BoxFaults& faults_;
  Numbering<std::string> text_ids_;
  std::map<ImageKey, uint32_t> images_;  // Positions in the file's list.
  std::deque<Annotation> annotations_;
};

}  // namespace

absl::StatusOr<CocoFile> CocoFile::Read(const std::string& path, BoxFaults& faults,
                                        const InputContext& context) {
  std::filebuf file;
  std::error_code ignored;
  const bool is_open =
      !std::filesystem::is_directory(path, ignored) && file.open(path, std::ios::in | std::ios::binary);
  // Only UTF-8 is streamed. UTF-16 starts with one of these two bytes.
  if (is_open && context.encoding.empty() && file.sgetc() != 0xFF && file.sgetc() != 0xFE)
    return Parse(file, Printable(path), faults, context.stop);
  ASSIGN_OR_RETURN(std::string text, ReadTextFile(path, context.reading()));
  std::stringbuf converted(std::move(text));
  return Parse(converted, Printable(path), faults, context.stop);
}

absl::StatusOr<CocoFile> CocoFile::Parse(std::streambuf& text, const std::string& shown, BoxFaults& faults,
                                         const std::stop_token& stop) {
  CocoReader reader(shown, faults);
  const absl::Status status =
      ForEachListedObject(text, [&](const std::string& list, const NamedCells& members) {
        RETURN_IF_ERROR(CheckNotStopped(stop));
        return reader.Take(list, members);
      });
  if (Damaged.Matches(status))
    return Annotate(status, "cannot read the boxes in " + shown + ": ",
                    "; mend it, and save it as UTF-8 in COCO's format");
  RETURN_IF_ERROR(status);
  return std::move(reader).Finish();
}

}  // namespace shardpack
