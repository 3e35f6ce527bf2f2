#include "tests/support/datasets.h"

#include <algorithm>
#include <numeric>
#include <random>

#include "common/codec/encode.h"
#include "packer/job/pack.h"

namespace shardpack::testing {

TestDataset::TestDataset(const DatasetShape& shape) {
  std::mt19937 random(shape.side);
  for (size_t label = 0; label < shape.class_sizes.size(); ++label) {
    for (int number = 0; number < shape.class_sizes[label]; ++number) {
      const int width = shape.side + random() % 9, height = shape.side + random() % 9;
      std::vector<uint8_t> pixels(size_t{3} * width * height + kImageSlack);
      std::generate(pixels.begin(), pixels.end(), std::ref(random));
      Spit(absl::StrFormat("%s/%s%d/%d-%d.jpg", source(), shape.class_prefix, label, label, number),
           EncodeJpeg({pixels.data(), width, height, size_t{3} * width}, 80).value());
    }
  }
  PackOptions options;
  options.input.roots = {source()};
  options.output = path();
  options.shard_bytes = shape.shard_bytes;
  options.compression = shape.compress ? Compression::kZstd : Compression::kNone;
  if (const auto packed = Pack(options); !packed.ok()) throw std::runtime_error(Message(packed.status()));
}

shardread::Options Quiet(int batch_size, int rank, int world_size) {
  return {.batch_size = batch_size,
          .rank = rank,
          .world_size = world_size,
          .threads = 2,
          .log = [](const std::string&) {}};
}

Seen See(const shardread::Batch& batch) {
  Seen seen{batch.step(), batch.ids(), batch.labels(), batch.source_indices()};
  seen.ids.resize(batch.valid());
  seen.labels.resize(batch.valid());
  seen.sources.resize(batch.valid());
  for (int view = 0; view < batch.views(); ++view) {
    size_t bytes = batch.dtype() == shardread::DType::kUint8     ? 1
                   : batch.dtype() == shardread::DType::kFloat32 ? 4
                                                                 : 2;
    for (const int64_t extent : batch.shape(view)) bytes *= extent;
    seen.pixels.append(static_cast<const char*>(batch.images(view)), bytes);
  }
  return seen;
}

std::vector<Seen> ReadAll(shardread::Batches batches, size_t most) {
  std::vector<Seen> seen;
  for (std::optional<shardread::Batch> batch; seen.size() < most && (batch = batches.Next());)
    seen.push_back(See(*batch));
  return seen;
}

std::vector<int64_t> SortedIds(const std::vector<Seen>& batches) {
  std::vector<int64_t> ids;
  for (const Seen& batch : batches) ids.insert(ids.end(), batch.ids.begin(), batch.ids.end());
  std::sort(ids.begin(), ids.end());
  return ids;
}

std::vector<int64_t> Iota(int64_t count) {
  std::vector<int64_t> ids(count);
  std::iota(ids.begin(), ids.end(), 0);
  return ids;
}

std::string Thrown(shardread::ErrorCode code, const std::function<void()>& action) {
  try {
    action();
  } catch (const shardread::Error& error) {
    return error.code() == code ? error.what()
                                : "an error of code " + std::to_string(static_cast<int>(error.code()));
  }
  return "no error";
}

}  // namespace shardpack::testing
