// From coefficients to RGB, with the very arithmetic of libjpeg-turbo's defaults.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shardpack {

// The kernels work in whole vectors, so they read and write up to this many samples past a row's end.
inline constexpr int kSampleSlack = 64;

// Two blocks that are neighbours in the image, row by row: as the inverse DCT loads them.
inline constexpr int kPairSize = 128;

// Of the vectors in use: 64, 32 or 16. It is 0 on a processor without any, where none of the kernels may be
// called.
int VectorBytes();

// Turns `pairs` pairs of blocks into 8 rows of 16 samples each, side by side, and zeroes them.
// `quantizer` is in the order of rows.
void InverseDct(int16_t* coefficients, int pairs, const int16_t* quantizer, uint8_t* out, size_t stride);

// Doubles `count` chroma samples across with a triangle filter, and reads one more at either end.
// `far` is the other row to blend in for 4:2:0, and null for 4:2:2.
void UpsampleRow(const uint8_t* near, const uint8_t* far, int count, uint8_t* out);

// `cb` and `cr` are null for grey.
void ConvertRow(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, int count, uint8_t* rgb);

}  // namespace shardpack
