#include "common/codec/seek_points/segment_decoder.h"

namespace shardpack {

SegmentLayout::SegmentLayout(const BaselineJpeg& jpeg, int interval)
    : mcu_blocks(jpeg.mcu_blocks()), blocks(interval * mcu_blocks) {
  int slot = 0, row_start = 0;
  for (int i = 0; i < jpeg.component_count; ++i) {
    const int across = jpeg.components[i].across;
    for (int row = 0; row < jpeg.components[i].down; ++row, row_start += interval * across * kBlockSize) {
      for (int within = 0; within < across; ++within, ++slot) {
        components[slot] = i;
        for (int mcu = 0; mcu < interval; ++mcu) {
          const int column = mcu * across + within;
          places[mcu * mcu_blocks + slot] = row_start + column / 2 * kPairSize + column % 2 * 8;
        }
      }
    }
  }
}

}  // namespace shardpack
