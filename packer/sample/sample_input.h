// What a sample is built from: plain named bytes, whichever input they came from.
#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "common/format/index.h"
#include "common/format/objects.h"

namespace shardpack {

// A file must fit in one chunk together with its tar header, and a whole sample must fit in memory.
inline constexpr uint64_t kMaxFileBytes = 1'000'000'000, kMaxSampleBytes = 4'000'000'000;

// How much of each image is checked. kHeader records no seek points. kLenient is kFull, but accepts what
// ImageDecoder::set_lenient does.
enum class Check { kFull, kHeader, kLenient };

struct Field {
  enum class Role {
    kImage,       // The builder appends the extension of the image's real format to `name`.
    kMask,        // Named like kImage. It is the mask of the last image before it.
    kNamedImage,  // An image whose `name` is complete, as in a WebDataset sample.
    kOther,       // Stored without being examined.
  };

  Role role = Role::kImage;
  std::string name;

  // NOLINTNEXTLINE(modernize-use-nullptr): a false alarm.
  auto operator<=>(const Field&) const = default;
};

struct FieldInput {
  Field field;
  std::string_view bytes;
  // Where `extract` restores the bytes to. If an image's ends in a dot, the builder adds the real extension.
  std::string path;
  // Set, though perhaps empty, once the image has passed the full check, so that it is not checked again.
  std::optional<std::string> seek_points;
};

struct SampleInput {
  std::string key;  // Starts the name of each of the sample's members in the tar.
  std::string_view source_path;
  int32_t label = kNoLabel;
  std::vector<FieldInput> fields;  // An image comes first, if there is one.
  NamedCells cells;                // Its values in the columns.
  // Its boxes. If they have no width and height, they were drawn on the stored image. With 1 and 1, they are
  // shares of its sides.
  std::optional<SampleObjects> objects = {};
  bool was_shrunk = false;  // By an earlier pack, so that its image may not have its original size.
};

// What all samples of a dataset have in common.
struct SampleSettings {
  Check check = Check::kFull;
  int short_side = 0, quality = 0;  // Both are 0 unless images are shrunk.
  std::string metadata_field;
  std::vector<std::string> classes;
  std::vector<ColumnInfo> columns;     // Those whose values the input gives.
  std::vector<std::string> json_keys;  // These keys of each sample's JSON become columns too.
  bool optimize_jpeg = false;
};

}  // namespace shardpack
