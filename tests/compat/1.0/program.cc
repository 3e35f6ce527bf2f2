// Written against release 1.0, and never to be changed. It runs in this folder and prints program_cc.txt.
#include <shardread/reader.h>

#include <fstream>
#include <iostream>
#include <numeric>

using namespace shardread;

namespace {

template <typename T>
void Show(const std::string& name, const std::vector<T>& values) {
  std::cout << name << ':';
  for (const T& value : values) std::cout << ' ' << value;
  std::cout << '\n';
}

int64_t Count(const std::vector<int64_t>& shape) {
  return std::accumulate(shape.begin(), shape.end(), int64_t{1}, std::multiplies<>());
}

uint64_t Digest(const void* data, int64_t size) {
  const auto* bytes = static_cast<const uint8_t*>(data);
  return std::accumulate(bytes, bytes + size, uint64_t{0},
                         [](uint64_t sum, uint8_t byte) { return sum * 31 + byte; });
}

Options Plain(int batch_size) {
  Options options;
  options.batch_size = batch_size;
  options.rank = 0;
  options.world_size = 1;
  options.threads = 2;
  options.dtype = DType::kUint8;
  options.log = [](const std::string&) {};
  return options;
}

void ShowDataset() {
  OpenOptions open;
  open.cache_folder = open.bearer_token = open.ca_file = open.s3_endpoint = open.s3_region = open.s3_profile =
      "";
  open.cache_size = 0;
  open.timeout_seconds = 60;
  open.headers = {};
  open.log = Logger();
  const Dataset dataset = Dataset::Open("zstd", open);
  std::cout << dataset.size() << ' ' << dataset.fingerprint() << ' ' << dataset.LabelOf(3) << ' '
            << dataset.SourcePath(3) << '\n';
  Show("classes", dataset.classes());
  Show("fields", dataset.fields());
  Show("fields of 3", dataset.FieldsOf(3));
  const Sample sample = dataset.Get(3, {"cls"});
  Show("chosen", sample.fields());
  std::cout << sample.id() << ' ' << sample.label() << ' ' << sample.has("jpg") << ' ' << sample.field("cls")
            << '\n';
  try {
    Dataset::Open("nowhere");
  } catch (const Error& error) {
    std::cout << static_cast<int>(error.code()) << ' ' << (error.code() == ErrorCode::kNotFound) << '\n';
  }
}

void ShowResume() {
  Options options = Plain(4);
  options.seed = 7;
  options.last = Last::kPad;
  options.planned_epochs = 3;
  Reader reader(Dataset::Open("zstd"), options);
  std::string state;
  std::getline(std::ifstream("state.json"), state);
  reader.LoadState(state);
  Batches batches = reader.Epoch(reader.epoch());
  std::cout << reader.epoch() << ' ' << reader.steps() << ' ' << reader.epoch_samples() << ' '
            << reader.rank() << ' ' << reader.world_size() << ' ' << reader.cuda_device() << ' '
            << batches.start_step() << ' ' << batches.end_step() << ' ' << batches.Wait(60) << '\n';
  while (const std::optional<Batch> batch = batches.Next()) {
    std::cout << batch->epoch() << ' ' << batch->step() << ' ' << batch->size() << ' ' << batch->valid()
              << ' ' << batch->sample(0).field("jpg").size() << ' ' << batch->bad_samples().size() << '\n';
    Show("ids", batch->ids());
  }
  reader.LoadState(reader.SaveState());
  const Stats stats = reader.stats();
  std::cout << reader.epoch() << ' ' << stats.batches << ' ' << stats.samples << ' '
            << Diagnose(stats).summary.empty() << ' ' << StageName(Stage::kDecode) << '\n';
}

void ShowMix() {
  Source few(Dataset::Open("zstd")), balanced(Dataset::Open("plain"));
  few.ids = {1, 2, 3, 4, 5, 6, 7, 8};
  few.classes = {"cat", "dog"};
  few.weight = 1;
  balanced.balance_classes = true;
  balanced.weight = 2;
  Options options = Plain(6);
  options.plan_only = true;
  options.shuffle = true;
  options.shuffle_window = 8;
  options.epoch_samples = 24;
  options.augment_repeats = options.partitions = 2;
  options.nodes = 1;
  options.label_rule = LabelRule::kOffset;
  options.max_bad_samples = 1;
  options.warn_after_seconds = 0;
  options.group = Group{0, 1, [](const void* own, void* all, size_t bytes) {
                          std::copy_n(static_cast<const char*>(own), bytes, static_cast<char*>(all));
                        }};
  Reader reader({few, balanced}, options);
  Show("joined classes", reader.classes());
  for (const Batch& batch : reader.Epoch(1)) {
    Show("ids", batch.ids());
    Show("labels", batch.labels());
    Show("sources", batch.source_indices());
    Show("seeds", batch.seeds());
  }
  const GroupStats group = reader.GatherStats();
  std::cout << group.ranks.size() << ' ' << group.straggler << '\n';
}

Recipe OwnRecipe() {
  using namespace steps;
  View view{
      {Resize{20, Interpolation::kBicubic}, RandomCrop{18, 2, PaddingMode::kReflect},
       RandomHorizontalFlip{0.5}, RandomVerticalFlip{}, RandomAffine{{-9, 9}, {0.1, 0.1}, {1, 1.2}, {0, 5}},
       RandomApply{{ColorJitter{0.4, 0.4, 0.4, 0.1}}, 0.8}, RandomChoice{{Grayscale{}, Solarize{100}}},
       EachFrame{{GaussianBlur{{0.1, 1}}}}, RandAugment{"rand-m5", Interpolation::kBilinear, Fill(1, 2, 3)},
       CenterCrop{Size(16, 14)}, ResizeTo{12}}};
  view.steps.back().get_if<ResizeTo>()->size = Size(12, 10);
  Recipe recipe;
  recipe.views = {view, View{{RandomResizedCrop{8, {0.5, 1}, {1, 1}}}}};
  recipe.apply_exif = true;
  return recipe;
}

void ShowRecipes() {
  Options options = Plain(4);
  options.recipe = Recipe::Train(16);
  options.last = Last::kDrop;
  options.layout = Layout::kNHWC;
  options.device = Device::kCpu;
  options.fields = {"jpg"};
  Reader reader(Dataset::Open("zstd"), options);
  for (const Recipe& recipe : {Recipe::Train(16), Recipe::Eval(16, 20, Interpolation::kBicubic),
                               Recipe::Timm(16), Recipe::ThreeAugment(16), Recipe::Swav(), OwnRecipe()}) {
    reader.SetRecipe(recipe);
    const Batch batch = *reader.Epoch(0).begin();
    const int view = batch.views() - 1;
    const Crop crop = batch.crops(view)[0];
    Show("shape", batch.shape(view));
    std::cout << Digest(batch.images(), Count(batch.shape())) << ' ' << crop.x << ' ' << crop.y << ' '
              << crop.width << ' ' << crop.height << ' ' << crop.flipped << '\n';
  }

  options.dtype = DType::kFloat32;
  options.recipe = Recipe::Deit(16);
  options.recipe.mean = options.recipe.std = {0.5f, 0.5f, 0.5f};
  options.recipe.erasing = Erasing{1, 2, Erasing::Mode::kConst};
  options.recipe.mixup = Mixup{0.8, 1, 1, 0.5, Mixup::Mode::kElement, 0.1, 5};
  const Batch mixed = *Reader(Dataset::Open("zstd"), options).Epoch(0).Next();
  mixed.UseOn(nullptr);
  Show("soft labels",
       std::vector<float>(mixed.soft_labels(), mixed.soft_labels() + mixed.soft_label_classes()));
  std::cout << (mixed.dtype() == DType::kFloat32) << ' ' << (mixed.layout() == Layout::kNHWC) << ' '
            << mixed.cuda_device() << ' ' << (mixed.device_labels() == nullptr) << '\n';
}

void ShowClips() {
  Options options = Plain(2);
  for (Recipe recipe : {Recipe::Segmentation(12), Recipe::Clips(12, 2)}) {
    if (!recipe.clip) recipe.clip = Clip{2, 1, 1, 0, true};
    options.recipe = recipe;
    const Batch batch = *Reader(Dataset::Open("clips"), options).Epoch(0).Next();
    Show("frames", batch.frames());
    Show("masks", batch.mask_shape());
    std::cout << Digest(batch.masks(), Count(batch.mask_shape())) << '\n';
  }
}

}  // namespace

int main() {
  try {
    ShowDataset();
    ShowResume();
    ShowMix();
    ShowRecipes();
    ShowClips();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    return 1;
  }
}
