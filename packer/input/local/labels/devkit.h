// ImageNet's ILSVRC2012_devkit_t12.tar.gz, which labels the validation images.
#pragma once

#include "packer/input/local/labels/label_table.h"

namespace shardpack {

struct Devkit {
  std::vector<std::string> classes;  // WordNet ids, sorted, as the training folders are.
  LabelTable validation;
};

absl::StatusOr<Devkit> ReadDevkit(const std::string& location);

}  // namespace shardpack
