// Written against release 1.1, and never to be changed. It runs in this folder and prints program_cc.txt.
#include <shardread/reader.h>

#include <fstream>
#include <iostream>
#include <numeric>

using namespace shardread;

namespace {

using Kind = Output::Kind;

template <typename Values>
void Show(const std::string& name, const Values& values) {
  std::cout << name << ':';
  for (const auto& value : values) std::cout << ' ' << value;
  std::cout << '\n';
}

void Show(const std::string& name, const OutputTensor& tensor) {
  const int64_t element_bytes = tensor.type == ElementType::kInt64     ? 8
                                : tensor.type == ElementType::kFloat32 ? 4
                                : tensor.type == ElementType::kInt32   ? 4
                                : tensor.type == ElementType::kFloat16 ? 2
                                                                       : 1;
  const auto size =
      std::accumulate(tensor.shape.begin(), tensor.shape.end(), element_bytes, std::multiplies<>());
  const auto* bytes = static_cast<const uint8_t*>(tensor.data);
  const uint64_t digest = std::accumulate(bytes, bytes + size, uint64_t{0},
                                          [](uint64_t sum, uint8_t byte) { return sum * 31 + byte; });
  Show(name + ' ' + std::to_string(static_cast<int>(tensor.type)) + ' ' + std::to_string(digest),
       tensor.shape);
}

Options Plain(int batch_size, const Recipe& recipe) {
  Options options;
  options.batch_size = batch_size;
  options.recipe = recipe;
  options.rank = 0;
  options.world_size = 1;
  options.threads = 2;
  options.dtype = DType::kUint8;
  options.order = 2;
  options.memory_limit = 500'000'000;
  options.log = [](const std::string&) {};
  return options;
}

void ShowColumns() {
  OpenOptions open;
  open.s3_anonymous = true;
  const Dataset dataset = Dataset::Open("corrected", open);
  Show("columns", dataset.columns());
  const ColumnValues score = dataset.ReadColumn("score"), tags = dataset.ReadColumn("tags");
  std::cout << (score.kind == ColumnValues::Kind::kFloat) << (tags.kind == ColumnValues::Kind::kText) << '\n';
  Show("present", std::vector<int>(score.present.begin(), score.present.end()));
  Show("scores", score.floats);
  Show("starts", tags.list_starts);
  Show("tags", tags.texts);
  Show("widths", dataset.ReadColumn("image_width").integers);
  for (int64_t id = 0; id < dataset.size(); ++id) std::cout << dataset.IsRemoved(id);

  Source good(dataset), repeated(dataset);
  good.where = {"score >= 0.25", "split = train"};
  good.weight_column = "score";
  repeated.repeat_column = "copies";
  Show("\nselected", SelectedIds(good));
  for (const Batch& batch : Reader({good, repeated}, Plain(16, Recipe::None())).Epoch(1))
    Show("ids", batch.ids());
}

void ShowOutputs() {
  Output text{"text", Kind::kText, {"json"}}, lines{"lines", Kind::kText, {"txt"}};
  text.key = "captions";
  text.drop_chance = 0.25;
  lines.lines = true;
  Output score{"score", Kind::kColumn, {"score"}, {-1}}, tags{"tags", Kind::kMultiHot, {"tags"}};
  score.type = ElementType::kFloat32;
  tags.values = {"b", "a"};
  tags.separators = ",";
  Output plain{"plain", Kind::kImage}, mask{"mask", Kind::kMask, {"mask.png"}};
  plain.colors = false;
  plain.mean = plain.std = {{0.5f, 0.5f, 0.5f}};
  mask.ids = {{1, 300}};
  mask.ignore = -100;
  mask.type = ElementType::kInt32;
  Options options = Plain(4, Recipe::Dino(16, 8, 1));
  mask.view = plain.view = 2;
  options.outputs = {text,
                     lines,
                     score,
                     tags,
                     plain,
                     mask,
                     {"image"},
                     {"label", Kind::kLabel},
                     {"id", Kind::kId},
                     {"array", Kind::kArray, {"latent"}},
                     {"path", Kind::kPath},
                     {"json", Kind::kJson, {"json"}},
                     {"bytes", Kind::kBytes, {"txt"}, {}}};
  options.outputs.back().default_value = {0};
  Reader reader(Dataset::Open("corrected"), options);
  Show("values", reader.multi_hot_values("tags"));
  const Batch batch = *reader.Epoch(0).Next();
  for (const char* name : {"score", "tags", "plain", "mask", "image", "label", "id", "array"})
    Show(name, batch.tensor(name));
  for (const char* name : {"text", "lines", "path", "json", "bytes"}) Show(name, batch.list(name));
  Show("missing", std::vector<int>(batch.missing("score").begin(), batch.missing("score").end()));
}

void ShowBuckets() {
  Options options = Plain(2, Recipe::Buckets(32, 8));
  options.seed = 3;
  options.last = Last::kExact;
  options.outputs = {{"image"}, {"size", Kind::kOriginalSize}, {"offset", Kind::kCropOffset}};
  Reader reader(Dataset::Open("corrected"), options);
  std::string state;
  std::getline(std::ifstream("bucket_state.json"), state);
  reader.LoadState(state);
  for (const Batch& batch : reader.Epoch(reader.epoch())) {
    for (const char* name : {"image", "size", "offset"}) Show(name, batch.tensor(name));
  }

  options.recipe.buckets =
      Bucketing{Size(32, 32), 8, 0, 0, {{16, 24}, {24, 16}}, false, true, 0.5, Interpolation::kNearest};
  options.recipe.background = {{1, 2, 3}};
  options.recipe.lenient = true;
  Show("listed", Reader(Dataset::Open("corrected"), options).Epoch(0).Next()->tensor("image"));
}

Recipe OwnRecipe() {
  using namespace steps;
  RandomSizeCrop crop{12, 20, true};
  crop.min_size = Size(12, 14);
  crop.max_size = Size(20, 18);
  Recipe recipe;
  recipe.views = {
      {{RandomResize{
            {20, 24}, 40, {0.8, 1.2}, Interpolation::kLanczos, RandomResize::Rounding::kTransformers},
        crop, AutoAugment{"cifar10"}, TrivialAugmentWide{}, GaussianBlur{{0.5, 1}, 3},
        PadTo{19, Fill(1, 2, 3)}}}};
  recipe.pad_to_multiple = 4;
  recipe.min_box_side = 2;
  recipe.keep_crowds = false;
  return recipe;
}

void ShowBoxes() {
  for (const Recipe& recipe :
       {Recipe::Detr(), Recipe::DetrEval(), Recipe::LargeScaleJitter(32), OwnRecipe()}) {
    Output objects{"objects", Kind::kObjects};
    objects.box_format = Output::BoxFormat::kCxcywh;
    objects.normalized = true;
    Options options = Plain(2, recipe);
    options.outputs = {{"image"}, {"pixels", Kind::kPixelMask}, objects};
    const Batch batch = *Reader(Dataset::Open("boxes"), options).Epoch(0).Next();
    for (const char* name : {"image", "pixels"}) Show(name, batch.tensor(name));
    for (const Objects& row : batch.objects("objects")) {
      Show("labels of " + std::to_string(row.image_id), row.labels);
      Show("crowds", row.iscrowd);
      for (const std::array<float, 4>& box : row.boxes) Show("box", box);
    }
  }
}

void ShowRecipes() {
  for (const Recipe& recipe :
       {Recipe::OpenClip(16), Recipe::OpenClipEval(16), Recipe::Semantic(16), Recipe::SemanticEval()}) {
    Options options = Plain(4, recipe);
    options.decode = DecodeOn::kCudaOnHost;
    Reader reader(Dataset::Open("corrected"), options);
    const Batch batch = *reader.Epoch(0).Next();
    Show("images", OutputTensor{batch.images(), batch.shape(), ElementType::kUint8});
    std::cout << (reader.stats().fallback_samples >= 0) << '\n';
  }
}

}  // namespace

int main() {
  try {
    std::cout.precision(4);
    ShowColumns();
    ShowOutputs();
    ShowBuckets();
    ShowBoxes();
    ShowRecipes();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
