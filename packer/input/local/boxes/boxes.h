#pragma once

#include "packer/input/local/boxes/coco.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// Gives samples their boxes, from COCO's JSON or from YOLO's files. It works in stages, so that a fault in
// the JSON is reported before any archive is read.
class Boxes {
 public:
  // Reads the files that the options name. The options and the context must outlive this.
  static absl::StatusOr<Boxes> Read(const InputOptions& options, const InputContext& context);

  // Does nothing if there are no boxes. `known_classes` keep their labels.
  absl::Status AddTo(Draft& draft, Inventory& inventory, const std::vector<std::string>& known_classes);

  // The position of a name is its category's id. An id without a name stands for itself.
  const std::vector<std::string>& classes() const { return classes_; }
  const std::vector<std::string>& notes() const { return notes_; }

 private:
  Boxes(const InputOptions& options, const InputContext& context)
      : options_(options), context_(context), faults_(context) {}

  absl::Status AddYolo(Draft& draft, Inventory& inventory);
  absl::Status Match(CocoFile& file, Draft& draft, const Inventory& inventory, std::set<std::string>& splits);
  absl::Status DropUnlisted(const std::set<std::string>& splits, Draft& draft, Inventory& inventory) const;
  absl::Status AddClasses(const std::map<int32_t, std::string>& categories, const std::string& shown);

  const InputOptions& options_;
  const InputContext& context_;
  BoxFaults faults_;
  std::vector<CocoFile> files_;
  std::vector<std::string> classes_, notes_;
};

}  // namespace shardpack
