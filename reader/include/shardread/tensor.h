// How the images of a batch lie in memory.
#pragma once

namespace shardread {

// kUint8 holds pixels as they are. The others hold (pixel / 255 - mean) / std.
enum class DType { kUint8, kFloat32, kFloat16, kBFloat16 };

enum class Layout { kNCHW, kNHWC };

}  // namespace shardread
