// Checks a zip against the directory at its end. libarchive does not, and so reads only part of a zip that
// was cut short or joined to another, and believes a damaged name.
#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "common/base/status.h"

namespace shardpack {

// Gives `size` of the zip's bytes from `offset`.
using ZipBytes = std::function<absl::StatusOr<std::string>(uint64_t offset, uint64_t size)>;

class ZipEndCheck {
 public:
  // `name` is as libarchive gives it, from the member's own header.
  void AddMember(std::string_view name, bool is_converted);

  // A Damaged failure gives just the cause.
  absl::Status Run(uint64_t zip_bytes, const ZipBytes& read);

 private:
  absl::Status CompareNames(std::string_view directory);

  std::vector<uint64_t> name_hashes_;
  bool has_converted_names_ = false;
};

}  // namespace shardpack
