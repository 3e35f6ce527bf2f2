#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include "shardread/tensor.h"

namespace shardpack {

using shardread::ElementType;

struct ElementFacts {
  std::string_view name;  // As in torch.
  char kind;              // As in NumPy: 'b', 'i', 'u' or 'f'. It has none for bfloat16.
  size_t bytes;
};

const ElementFacts& FactsOf(ElementType type);
std::optional<ElementType> ElementTypeOf(char kind, size_t bytes);
std::optional<ElementType> ElementTypeNamed(std::string_view name);

// Writes one element. False if the number is beyond the type's range, or a fraction where it holds none.
bool StoreNumber(int64_t number, ElementType type, void* out);
bool StoreNumber(double number, ElementType type, void* out);

}  // namespace shardpack
