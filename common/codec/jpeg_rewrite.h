#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace shardpack {

// Whether these bytes are a JPEG that only its coding keeps from having seek points, as a progressive one is.
bool NeedsRewriting(std::string_view jpeg);

// The same coefficients and metadata in one sequential scan, with the best Huffman codes for them. Nothing if
// the file needs no rewriting, is at all damaged, or would then give other pixels. ImageDecoder::Open must
// have accepted it.
std::optional<std::string> RewriteAsSequential(std::string_view jpeg);

}  // namespace shardpack
