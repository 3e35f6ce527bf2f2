// How the tensors of a batch lie in memory.
#pragma once

namespace shardread {

// kUint8 holds pixels as they are. The others hold (pixel / 255 - mean) / std.
enum class DType { kUint8, kFloat32, kFloat16, kBFloat16 };

enum class Layout { kNCHW, kNHWC };

// Of any tensor. The first four are those of DType, and a bool takes one byte.
enum class ElementType {
  kUint8,
  kFloat32,
  kFloat16,
  kBFloat16,
  kInt64,
  kFloat64,
  kInt8,
  kInt16,
  kInt32,
  kUint16,
  kUint32,
  kUint64,
  kBool
};

}  // namespace shardread
