// The border between making an image's random choices and working on its pixels. Fillers draw every choice
// into the plain data below, and a renderer carries it out. So each device gives the same batch.
#pragma once

#include <optional>
#include <span>
#include <string_view>
#include <vector>

#include "common/image/orient.h"
#include "reader/batch/tensor_pool.h"
#include "reader/recipe/mix.h"
#include "reader/recipe/operation.h"
#include "shardread/output.h"

namespace shardpack {

struct ImageHeader {
  ImageSize upright() const { return OrientedSize(stored, orientation); }

  ImageSize stored;
  int orientation = 1;  // EXIF, 1 to 8.
};

struct ViewJob {
  std::vector<Operation> operations;
  ImageSize size;   // After them.
  ImageSize shape;  // Of the tensor, which is larger if the result is padded.
  std::vector<Erasure> erasures;
  TensorMemory* images = nullptr;
  uint8_t* mask = nullptr;                         // Where the result goes instead, if the job is a mask's.
  const shardread::Output* mask_output = nullptr;  // Which has the mask's ids and padding.
};

// One encoded image or mask. It is turned upright, and each view of it goes through its operations, the mix
// and its erasures, in that order.
struct ImageJob {
  std::string_view encoded, seek_points;  // The second may be empty.
  ImageHeader header;                     // For a mask, that of its image.
  std::vector<ViewJob> views;
  int image = 0;             // Its number in each view's tensor.
  int clip_frame = -1;       // Its number in its clip, for errors.
  bool lenient = false;      // See Recipe::lenient.
  int exif_orientation = 1;  // The header has it only if it is applied.
  int mask_bytes = 0;        // Of one value: 1 or 4 for a mask, and 0 for an image.
  std::optional<std::array<uint8_t, 3>> background = {};  // See Recipe::background.

  // A job with a mix has one view, and lies next to its partner, which has a mix too.
  std::optional<Mix> mix;
};

// Use one for each thread. Errors say what is wrong, but not which sample it is. The caller adds that.
class Renderer {
 public:
  virtual ~Renderer() = default;

  virtual absl::StatusOr<ImageHeader> ReadHeader(std::string_view encoded) = 0;

  // Gives each job a result. A job whose partner fails is left unfinished.
  virtual void Render(std::span<const ImageJob> jobs, std::span<absl::Status> results) = 0;

  // At most about this much memory is needed for a job. The renderer keeps it for the next, until FreeMemory.
  virtual uint64_t MemoryFor(const ImageJob& job) const = 0;
  virtual void FreeMemory() = 0;

  // The samples decoded from seek points since the last call.
  virtual int TakeSeekPointCount() = 0;
};

}  // namespace shardpack
