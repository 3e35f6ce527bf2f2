// An input's samples after the layout, while their labels are still names rather than class numbers.
#pragma once

#include <map>
#include <string>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "common/base/file_names.h"
#include "common/format/column.h"
#include "packer/input/invocation.h"
#include "packer/input/local/catalog.h"

namespace shardpack {

// What the input calls a sample's class.
struct LabelName {
  enum class Kind {
    kFolder,
    kPosition,  // A number in a .cls file.
    kCell,      // Of a label file: a name or a number.
  };

  Kind kind = Kind::kFolder;
  std::string text;

  // NOLINTNEXTLINE(modernize-use-nullptr): a false alarm.
  auto operator<=>(const LabelName&) const = default;
};

struct Split {
  std::string name;   // Empty if there are no splits.
  std::string shown;  // Where it is, for messages.
  Catalog catalog;    // Its labels are numbers in Draft::labels.
  // Each class folder's name and location. Those without images keep a label too, as in torchvision.
  std::map<std::string, std::string> class_folders;
  bool needs_labels = true;  // False if its samples have masks, captions or the like instead.
  uint64_t left_unlabelled = 0;
  std::optional<uint64_t> rows;  // As in InputSplit.
};

struct TrainingFirst {
  bool operator()(const std::string& a, const std::string& b) const {
    return std::pair(SplitOrder(a), std::string_view(a)) < std::pair(SplitOrder(b), std::string_view(b));
  }
};

struct Draft {
  std::map<std::string, Split, TrainingFirst> splits;
  Numbering<Field> fields;
  Numbering<LabelName> labels;
  std::vector<ColumnSet> extras;  // The columns that are kept of each label file.
  // By a sample's `path_start`: its tables in `extras` and its rows there, ascending and distinct. These
  // maps are flat, since samples are looked up in shuffled order, past the CPU's caches.
  absl::flat_hash_map<const char*, absl::InlinedVector<std::pair<uint32_t, uint32_t>, 1>> extra_rows;
  absl::flat_hash_map<const char*, SampleObjects> objects;  // By a sample's `path_start`.
  std::vector<std::string> declared_classes;  // If the input lists its classes, in the order of their labels.
  Invocation::Options patterns;               // As in Input. Empty only for rows.
};

}  // namespace shardpack
