// Packed datasets on the Hugging Face Hub, at hf://datasets/OWNER/NAME[@REVISION][/PATH].
#pragma once

#include "common/storage/http/remote.h"

namespace shardpack {

absl::StatusOr<std::unique_ptr<Remote>> NewHubRemote(const std::string& location,
                                                     const StorageOptions& options);

// A location on the Hub with the commit that its revision names now, so that a later push changes nothing for
// its readers. Any other location comes back as it is.
absl::StatusOr<std::string> PinRevision(const std::string& location, const StorageOptions& options);

}  // namespace shardpack
