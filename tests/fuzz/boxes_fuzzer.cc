// COCO's JSON, YOLO's rows and names, and the field that they become.
#include <sstream>

#include "packer/input/local/boxes/coco.h"
#include "packer/input/local/boxes/yolo_text.h"
#include "tests/fuzz/fuzzer.h"

namespace shardpack::testing {

std::vector<std::string> Seeds() {
  return {
      R"({"images": [{"id": 1, "file_name": "a.jpg", "width": 9, "height": 8}], "annotations": [{"id": 2,
              "image_id": 1, "bbox": [1, 2.5, 3, 4], "category_id": 3, "segmentation": [[1, NaN], {"a": []}]},
              {"image_id": "1", "bbox": [1, -Infinity, "3", 4], "category_id": 0, "iscrowd": true}],
              "categories": [{"id": 3, "name": "a\"b"}]})",
      R"({"width": 4, "height": 3, "boxes": [[0, 0, 1.5, 2]], "labels": [7], "iscrowd": [1], "image_id": -3})",
      "class x y w h\n0 0.5 0.5 0.25 1e-1 # fine\n1;0,5;0,5;0,1;0,1\n2,0,0,1,0,1,1\n",
      "nc: 2\nnames: ['a', \"b, c\"] # two\n", "names:\n  0: it's\n  1: 'b''s'\nkpt_shape: [17, 3]\n"};
}

bool Fuzz(std::string_view input) {
  const InputContext context{.log = [](const std::string& line) { FUZZ_REQUIRE(IsSafeToPrint(line)); }};
  BoxFaults faults(context);
  std::stringbuf text{std::string(input)};
  const absl::StatusOr<CocoFile> coco = CocoFile::Parse(text, "a.json", faults, {});
  SampleObjects all{.width = 1, .height = 1};
  for (const CocoFile::Image& image : Accepted(coco) ? coco->images : std::vector<CocoFile::Image>())
    std::ranges::copy(image.boxes.objects, std::back_inserter(all.objects));
  for (const YoloRow& row : ParseYoloRows(input)) {
    FUZZ_REQUIRE(IsSafeToPrint(row.fault + "."));
    if (row.fault.empty())
      FUZZ_REQUIRE(faults
                       .Add(
                           row.box, 0, [] { return "a.txt"; }, all)
                       .ok());
  }
  // Whatever the packer keeps, a reader can use.
  const absl::StatusOr<SampleObjects> kept = SampleObjects::Parse(all.Serialize());
  FUZZ_REQUIRE(kept.ok() && kept->objects.size() == all.objects.size());
  const absl::StatusOr<YoloNames> names = ParseYoloYaml(input);
  const bool has_names = Accepted(names) && !names->names.empty();
  return Accepted(SampleObjects::Parse(input)) || has_names || !all.objects.empty();
}

}  // namespace shardpack::testing
