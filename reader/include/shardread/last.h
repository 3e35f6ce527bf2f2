#pragma once

namespace shardread {

// How an epoch ends. Every rank takes the same number of steps whichever is chosen.
enum class Last {
  kExact,  // Every sample once. A rank's last two batches share what is left evenly.
  kDrop,   // Full batches only. What is left over differs from epoch to epoch.
  kPad,    // Every sample once, in full batches; rows from Batch::valid() on are repeats.
};

}  // namespace shardread
