// Finds the files that patterns describe, and pairs each image with the files of its fields.
#pragma once

#include <map>
#include <span>

#include "packer/input/local/files/inventory.h"
#include "packer/input/local/patterns/pattern.h"

namespace shardpack {

struct FieldPattern {
  static constexpr std::string_view kMask = "mask";
  static constexpr std::string_view kByEnding = "*";  // Any file but an image, named by the end of its name.

  std::string name;
  Pattern pattern;
};

struct Patterns {
  std::vector<Pattern> files;
  std::vector<FieldPattern> fields;  // Of several for one name, the first that has a file counts.
  // The user's patterns may start with the name of a source, and may pair files across folders and sources.
  // What they leave unclear is an error.
  bool are_users = false;

  // Each field is NAME=PATTERN.
  static absl::StatusOr<Patterns> Parse(const std::vector<std::string>& files,
                                        const std::vector<std::string>& fields);
};

class FileMatches {
 public:
  struct Sample {
    uint32_t file = 0, pattern = 0;
  };
  struct Pair {
    uint32_t sample = 0, file = 0;
    uint32_t field = 0;         // Its pattern's number.
    uint32_t ending_bytes = 0;  // For FieldPattern::kByEnding, this much of the file's name is the field's.
  };

  // Changes no file's fate. The arguments must outlive the result.
  static absl::StatusOr<FileMatches> Find(const Patterns& patterns, std::span<const uint32_t> files,
                                          const Inventory& inventory);

  const Patterns& patterns() const { return patterns_; }
  // In the order of `files`. Those that turn out to be fields are among them.
  const std::vector<Sample>& samples() const { return samples_; }
  const std::vector<Pair>& pairs() const { return pairs_; }  // Sorted by sample, and then by field.
  // The files that fit a field's pattern, and so are no samples, though they may have no image.
  const std::vector<uint32_t>& field_files() const { return field_files_; }

  std::string ValueOf(const Sample& sample, Placeholder placeholder) const;

 private:
  // What a pair must share besides its placeholders. The first level that pairs anything is used.
  enum Strictness { kSameSource, kSameFolders, kAnywhere };

  FileMatches(const Patterns& patterns, const Inventory& inventory)
      : patterns_(patterns), inventory_(inventory) {}

  bool Match(const Pattern& pattern, uint32_t file, const Pattern::Accept& accept) const;
  void FindLeads(const Pattern& pattern, std::span<const uint32_t> files);
  absl::Status PairField(uint32_t field, Strictness strictness, std::span<const uint32_t> files);
  bool IsNoSample(const Pattern& field, uint32_t file) const;
  absl::Status CheckOneFileEach() const;

  const Patterns& patterns_;
  const Inventory& inventory_;
  // The names of a source and its wrapper that a pattern starts with, by pattern and root.
  std::map<std::pair<const Pattern*, uint32_t>, std::string> leads_;
  std::vector<Sample> samples_;
  std::vector<Pair> pairs_;
  std::vector<uint32_t> field_files_;
};

}  // namespace shardpack
