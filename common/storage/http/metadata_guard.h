#pragma once

#include <string_view>

namespace shardpack {

// Whether a host name or a numeric address, in any spelling, is link-local or belongs to a cloud's
// instance-metadata service, which hands out the machine's credentials. Looks up no name.
bool IsInstanceMetadata(std::string_view host);

}  // namespace shardpack
