#include "reader/batch/element_type.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "reader/kernels/element.h"

namespace shardpack {
namespace {

// In the order of ElementType.
constexpr ElementFacts kElementFacts[] = {
    {"uint8", 'u', 1},   {"float32", 'f', 4}, {"float16", 'f', 2}, {"bfloat16", ' ', 2}, {"int64", 'i', 8},
    {"float64", 'f', 8}, {"int8", 'i', 1},    {"int16", 'i', 2},   {"int32", 'i', 4},    {"uint16", 'u', 2},
    {"uint32", 'u', 4},  {"uint64", 'u', 8},  {"bool", 'b', 1}};

template <typename Fits>
std::optional<ElementType> FirstTypeThat(const Fits& fits) {
  const ElementFacts* found = std::ranges::find_if(kElementFacts, fits);
  if (found == std::end(kElementFacts)) return std::nullopt;
  return static_cast<ElementType>(found - kElementFacts);
}

bool HoldsFractions(ElementType type) { return FactsOf(type).kind == 'f' || type == ElementType::kBFloat16; }

}  // namespace

const ElementFacts& FactsOf(ElementType type) { return kElementFacts[static_cast<int>(type)]; }

std::optional<ElementType> ElementTypeOf(char kind, size_t bytes) {
  return FirstTypeThat([&](const ElementFacts& facts) { return facts.kind == kind && facts.bytes == bytes; });
}

std::optional<ElementType> ElementTypeNamed(std::string_view name) {
  return FirstTypeThat([&](const ElementFacts& facts) { return facts.name == name; });
}

bool StoreNumber(int64_t number, ElementType type, void* out) {
  if (HoldsFractions(type)) return StoreNumber(static_cast<double>(number), type, out);
  const auto [name, kind, bytes] = FactsOf(type);
  const int bits = kind == 'b' ? 1 : std::min<int>(63, 8 * bytes - (kind == 'i'));
  std::memcpy(out, &number, bytes);
  return number >> bits == 0 || (kind == 'i' && number >> bits == -1);
}

bool StoreNumber(double number, ElementType type, void* out) {
  if (!HoldsFractions(type)) {
    return std::abs(number) < 0x1p63 && number == std::trunc(number) &&
           StoreNumber(static_cast<int64_t>(number), type, out);
  }
  constexpr uint16_t kHalfNan = 0x7E00;
  if (type == ElementType::kFloat64) {
    std::memcpy(out, &number, sizeof(number));
  } else if (type == ElementType::kFloat16 && std::isnan(number)) {
    std::memcpy(out, &kHalfNan, sizeof(kHalfNan));
  } else {
    StoreValue(static_cast<shardread::DType>(type), static_cast<float>(number), out, 0);
  }
  const double largest = type == ElementType::kFloat16 ? 65504 : std::numeric_limits<float>::max();
  return type == ElementType::kFloat64 || !std::isfinite(number) || std::abs(number) <= largest;
}

}  // namespace shardpack
