// Converts names and paths to and from Python. Bytes that are not UTF-8 are kept as os.fsdecode keeps them.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

namespace shardpack::python {

nanobind::str ToText(std::string_view bytes);
nanobind::list ToTexts(const std::vector<std::string>& list);
// For printing: bytes that are not UTF-8 become escapes.
nanobind::str ToMessage(std::string_view bytes);

// From str, bytes or os.PathLike. Anything else is a TypeError, and so is one string in place of a list.
std::string FromText(nanobind::handle text);
std::vector<std::string> FromTexts(nanobind::handle texts);

}  // namespace shardpack::python
