#pragma once

#include "packer/input/input.h"
#include "packer/input/local/files/inventory.h"
#include "packer/input/local/labels/class_file.h"
#include "packer/input/local/labels/devkit.h"
#include "packer/input/local/layout/draft.h"

namespace shardpack {

// Takes SPLIT= off the front of a file's name, and returns the split. It is empty if there is none.
std::string TakeSplitName(std::string& path);

// Labels samples from label files, class lists and ImageNet's devkit. It works in stages, so that a fault in
// a label file is reported before any archive is read.
class Labelling {
 public:
  // Reads the files that the options name. The options and the context must outlive this.
  static absl::StatusOr<Labelling> Read(const InputOptions& input, const InputContext& context);

  // The classes that are settled before any file is seen.
  const std::vector<std::string>& known_classes() const { return classes_.names; }

  // Reads the devkit that the listing found, if it found one.
  absl::Status ReadDevkitOf(const Inventory& inventory);

  // Gives the samples their final labels, and returns the classes.
  absl::StatusOr<std::vector<std::string>> Finish(Inventory& inventory, Draft& draft) &&;

 private:
  Labelling(const InputOptions& options, const InputContext& context)
      : options_(options), context_(context) {}

  absl::Status AddImageNetLabels(const Inventory& inventory, const Draft& draft);

  const InputOptions& options_;
  const InputContext& context_;
  std::vector<LabelTable> tables_;
  ListedClasses classes_;
  std::optional<Devkit> devkit_;
};

}  // namespace shardpack
