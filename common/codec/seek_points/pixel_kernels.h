// Turns JPEG coefficients into RGB, with exactly the arithmetic of libjpeg-turbo's defaults.
#pragma once

#include <cstddef>
#include <cstdint>

namespace shardpack {

// The kernels work in whole vectors, so they read and write up to this many samples past a row's end.
inline constexpr int kSampleSlack = 64;

// A pair is two blocks that lie side by side in the image, stored row by row for the inverse DCT to load.
inline constexpr int kPairSize = 128;

// The width of the vectors in use: 64, 32 or 16. It is 0 on a processor without vectors, where none of the
// kernels may be called.
int VectorBytes();

// Turns each of `pairs` pairs into 8 rows of 16 samples, side by side in `out`, and zeroes the coefficients.
// `quantizer` is in row order, not zigzag order.
void InverseDct(int16_t* coefficients, int pairs, const int16_t* quantizer, uint8_t* out, size_t stride);

// Doubles `count` chroma samples across with a triangle filter, and reads one more at either end.
// `far` is the other row to blend in for 4:2:0, and null for 4:2:2.
void UpsampleRow(const uint8_t* near, const uint8_t* far, int count, uint8_t* out);

// `cb` and `cr` are null for grey.
void ConvertRow(const uint8_t* y, const uint8_t* cb, const uint8_t* cr, int count, uint8_t* rgb);

}  // namespace shardpack
