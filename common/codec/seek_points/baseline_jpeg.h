// The header of the JPEGs that can have seek points.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string_view>

#include "common/codec/seek_points/jpeg_arithmetic.h"

namespace shardpack {

// For each position in the stream's zigzag order, the row times 8 plus the column.
inline constexpr std::array<uint8_t, kBlockSize> kZigzag = [] {
  std::array<uint8_t, kBlockSize> order{};
  int next = 0;
  for (int diagonal = 0; diagonal < 15; ++diagonal) {
    for (int step = 0; step <= diagonal; ++step) {
      const int row = diagonal % 2 != 0 ? step : diagonal - step, column = diagonal - row;
      if (row < 8 && column < 8) order[next++] = row * 8 + column;
    }
  }
  return order;
}();

inline constexpr int kMaxMcuBlocks = 10;

// What keeps a JPEG from having seek points. kCoding alone can be mended without changing a pixel.
enum class Obstacle { kIrregular, kTiny, kColours, kCoding };

// A sequential Huffman JPEG of 8 bits in one scan. It is grey, or YCbCr whose chroma is no finer than its
// luma.
struct BaselineJpeg {
  struct Component {
    int across = 1, down = 1;                   // Blocks in an MCU.
    std::array<int16_t, kBlockSize> quantizer;  // In zigzag order.
    std::string_view dc_code, ac_code;          // As in DHT: 16 counts, then the symbols.
  };

  // Returns nothing for any other kind of file, or one that is at all irregular. libjpeg decodes those.
  static std::optional<BaselineJpeg> Parse(std::string_view file, Obstacle* obstacle = nullptr);

  int mcu_width() const { return 8 * components[0].across; }
  int mcu_height() const { return 8 * components[0].down; }
  int mcu_blocks() const {
    int blocks = 0;
    for (int i = 0; i < component_count; ++i) blocks += components[i].across * components[i].down;
    return blocks;
  }
  int mcus_across() const { return (width + mcu_width() - 1) / mcu_width(); }
  int mcus_down() const { return (height + mcu_height() - 1) / mcu_height(); }

  // How many pixels one sample of a component stands for.
  int Widening(int component) const { return components[0].across / components[component].across; }
  int Heightening(int component) const { return components[0].down / components[component].down; }

  int width = 0, height = 0;
  int restart_interval = 0;  // MCUs from one restart marker to the next, or 0 if there are none.
  int component_count = 0;
  std::array<Component, 3> components;
  std::string_view scan;  // From the first entropy-coded byte to the end of the file.
};

}  // namespace shardpack
