// Names and paths, which need not be UTF-8. Other bytes cross the border as they do in os.fsdecode.
#pragma once

#include <nanobind/nanobind.h>

#include <string>
#include <string_view>
#include <vector>

namespace shardpack::python {

nanobind::str ToText(std::string_view bytes);
nanobind::list ToTexts(const std::vector<std::string>& list);
// For printing: other bytes become escapes.
nanobind::str ToMessage(std::string_view bytes);

// From str, bytes or os.PathLike. Anything else is a TypeError, and so is one string in place of a list.
std::string FromText(nanobind::handle text);
std::vector<std::string> FromTexts(nanobind::handle texts);

}  // namespace shardpack::python
