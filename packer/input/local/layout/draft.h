// A source's samples before their labels have numbers.
#pragma once

#include <map>
#include <string>

#include "packer/input/local/catalog.h"
#include "packer/input/local/names.h"

namespace shardpack {

// What the source calls a sample's class.
struct LabelName {
  enum class Kind {
    kFolder,
    kPosition,  // A number in a .cls file.
    kCell,      // Of a label file: a name or a number.
  };

  Kind kind = Kind::kFolder;
  std::string text;

  bool operator<(const LabelName& other) const {
    return std::tie(kind, text) < std::tie(other.kind, other.text);
  }
};

struct Split {
  std::string name;   // Empty if there are no splits.
  std::string shown;  // Where it is, for messages.
  Catalog catalog;    // Its labels are numbers in Draft::labels.
  // Each class folder's name and location. Those without images keep a label too, as in torchvision.
  std::map<std::string, std::string> class_folders;
  bool needs_labels = true;  // Masks, captions and the like stand in for them.
};

struct TrainingFirst {
  bool operator()(const std::string& a, const std::string& b) const { return SplitOrder(a) < SplitOrder(b); }
};

struct Draft {
  std::map<std::string, Split, TrainingFirst> splits;
  Numbering<Field> fields;
  Numbering<LabelName> labels;
};

}  // namespace shardpack
