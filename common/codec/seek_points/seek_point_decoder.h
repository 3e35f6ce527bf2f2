#pragma once

#include <memory>
#include <string_view>

#include "common/codec/seek_points/planes.h"
#include "common/image/image.h"

namespace shardpack {

// Decodes only the part of a JPEG that lies under a box, from its seek points. Use one per thread.
//
// With the record that SeekPointRecorder made of the file, the pixels are libjpeg-turbo's, bit for bit. With
// a wrong record or a changed file the pixels are meaningless, but decoding is still safe.
class SeekPointDecoder {
 public:
  SeekPointDecoder();
  ~SeekPointDecoder();

  // Returns false, before any output, if the record does not fit the file or the box is not in the image.
  bool Decode(std::string_view file, std::string_view record, const Box& box, const StripSink& sink);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace shardpack
