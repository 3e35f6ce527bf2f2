// dump_images DATASET train|eval bilinear|bicubic uint8|float32 stored|upright
// Writes each image of one epoch to stdout: its id and crop as six int64, then its CHW pixels.
#include <shardread/reader.h>

#include <cstdio>

int main(int argc, char** argv) try {
  using namespace shardread;
  const std::vector<std::string> words(argv, argv + argc);
  Options options;
  const auto interpolation = words.at(3) == "bicubic" ? Interpolation::kBicubic : Interpolation::kBilinear;
  options.recipe = Recipe::Eval(224, 256, interpolation);
  if (words.at(2) == "train") {
    steps::RandomResizedCrop crop;
    crop.interpolation = interpolation;
    options.recipe.views[0].steps = {crop, steps::RandomHorizontalFlip()};
  }
  options.dtype = words.at(4) == "uint8" ? DType::kUint8 : DType::kFloat32;
  options.recipe.apply_exif = words.at(5) == "upright";
  options.last = Last::kExact;
  options.batch_size = 16;
  options.planned_epochs = 1;
  const size_t image_bytes = size_t{3} * 224 * 224 * (options.dtype == DType::kUint8 ? 1 : 4);
  for (const Batch& batch : Reader(Dataset::Open(words.at(1)), options).Epoch(0)) {
    for (int row = 0; row < batch.size(); ++row) {
      const Crop crop = batch.crops()[row];
      const int64_t header[] = {batch.ids()[row], crop.x, crop.y, crop.width, crop.height, crop.flipped};
      std::fwrite(header, sizeof(header), 1, stdout);
      std::fwrite(static_cast<const char*>(batch.images()) + row * image_bytes, image_bytes, 1, stdout);
    }
  }
} catch (const std::exception& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
