#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <span>

#include "reader/recipe/operation.h"

namespace shardpack {

// An image or a mask that operations are applied to. It reuses its buffers. Use one per thread.
class Canvas {
 public:
  enum class Content { kRgb = 3, kMask = 1, kWideMask = 4 };  // The numbers are the bytes of a pixel.

  explicit Canvas(Content content);
  ~Canvas();

  // Room for packed rows, with kImageSlack bytes after them, for the caller to fill.
  uint8_t* Reset(ImageSize size);

  // On a mask, geometric operations use nearest neighbour, and colour adjustments do nothing. Pixels from
  // beyond its edges become `beyond` if that is set, whatever the operation says.
  void Apply(std::span<const Operation> operations, std::optional<int32_t> beyond = std::nullopt);

  // Packed as above, and valid until the next call. The caller may change them.
  uint8_t* pixels();
  ImageSize size() const;

  void FreeMemory();

 private:
  struct State;
  std::unique_ptr<State> state_;
};

}  // namespace shardpack
