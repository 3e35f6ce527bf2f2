// Small checksummed files that one run of the packer leaves for the next, such as receipts and the journal.
#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "common/base/bytes.h"
#include "common/base/status.h"

namespace shardpack {

enum class Durability { kMayBeLost, kSynced };

// The record appears whole or not at all.
absl::Status WriteRecord(const std::string& path, std::string payload, Durability durability);

// NotFound if there is none, and Damaged if it is not as it was written.
absl::StatusOr<std::string> ReadRecord(const std::string& path);

void AppendStrings(std::string& out, const std::vector<std::string>& texts);
std::vector<std::string> ReadStrings(ByteReader& reader);

}  // namespace shardpack
