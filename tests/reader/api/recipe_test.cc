#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "reader/recipe/clip.h"
#include "tests/support/datasets.h"
#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using namespace shardread;

Options With(const Recipe& recipe, int batch_size = 7, int rank = 0, int world_size = 1) {
  Options options = Quiet(batch_size, rank, world_size);
  options.recipe = recipe;
  options.last = Last::kExact;
  return options;
}

Recipe Mixed(Mixup::Mode mode) {
  Recipe recipe = Recipe::Deit(12);
  recipe.mixup = Mixup{.cutmix_alpha = 1, .mode = mode};
  return recipe;
}

TEST_CASE("every ready recipe gives the same batches on any number of threads, and after a resume") {
  const TestDataset packed({.class_sizes = {10, 11}, .side = 40});
  for (const Recipe& recipe :
       {Recipe::Timm(12), Recipe::Timm(12, ""), Recipe::ThreeAugment(12), Recipe::Swav(),
        Mixed(Mixup::Mode::kBatch), Mixed(Mixup::Mode::kPair), Mixed(Mixup::Mode::kElement)}) {
    Options options = With(recipe, 5);
    options.threads = 1;
    Reader reader(packed.Open(), options);
    const std::vector<Seen> whole = ReadAll(reader.Epoch(3));
    CHECK(SortedIds(whole) == Iota(21));
    CHECK(ReadAll(reader.Epoch(3), 2).size() == 2);

    options.threads = 5;
    Reader resumed(packed.Open(), options);
    resumed.LoadState(reader.SaveState());
    CHECK((ReadAll(resumed.Epoch(3)) == std::vector(whole.begin() + 2, whole.end())));
  }
}

TEST_CASE("a sample's seed and views are the same on any rank, and new in each epoch") {
  const TestDataset packed({.class_sizes = {9}, .side = 40});
  const bool shuffle = GENERATE(true, false);
  const auto by_id = [&](int epoch, int world_size) {
    std::map<int64_t, std::pair<uint64_t, std::string>> samples;
    for (int rank = 0; rank < world_size; ++rank) {
      Options options = With(Recipe::Swav(), 1, rank, world_size);
      options.shuffle = shuffle;
      for (const Batch& batch : Reader(packed.Open(), options).Epoch(epoch))
        samples[batch.ids()[0]] = {batch.seeds()[0], See(batch).pixels};
    }
    return samples;
  };
  const auto first = by_id(0, 1), second = by_id(1, 1);
  CHECK((by_id(0, 3) == first));
  std::set<uint64_t> seeds;
  for (const auto& epoch : {first, second}) {
    for (const auto& [id, sample] : epoch) seeds.insert(sample.first);
  }
  CHECK(seeds.size() == 18);
}

TEST_CASE("a new recipe applies from the next batch on, in the same order") {
  const TestDataset packed;
  const std::vector<Seen> small = ReadAll(Reader(packed.Open(), With(Recipe::Train(8))).Epoch(0));
  const std::vector<Seen> large = ReadAll(Reader(packed.Open(), With(Recipe::Timm(20))).Epoch(0));
  Reader reader(packed.Open(), With(Recipe::Train(8)));
  Batches batches = reader.Epoch(0);
  const Batch held = *batches.Next();
  CHECK_CONTAINS(Thrown(ErrorCode::kInvalidArgument, [&] { reader.SetRecipe(Recipe::Timm(20, "rand-x1")); }),
                 "x1");
  CHECK((See(*batches.Next()) == small[1]));
  reader.SetRecipe(Recipe::Timm(20));
  CHECK((ReadAll(batches) == std::vector(large.begin() + 2, large.end())));
  CHECK((See(held) == small[0]));
  reader.SetRecipe(Recipe::None());
  CHECK(reader.Epoch(1).Next()->sample(0).has("jpg"));
}

TEST_CASE("a reader that drops samples by default does not turn into an evaluation") {
  const TestDataset packed;
  Options options = Quiet(7);
  options.recipe = Recipe::Train(8);
  Reader reader(packed.Open(), options);
  CHECK_CONTAINS(Thrown(ErrorCode::kInvalidArgument, [&] { reader.SetRecipe(Recipe::Eval(8)); }),
                 "second reader");
}

TEST_CASE("a flip is reported wherever it comes among the steps") {
  const TestDataset packed;
  const View view{
      {steps::CenterCrop{{4, 6}}, steps::RandomApply{{steps::Grayscale()}}, steps::RandomHorizontalFlip{1}}};
  const Batch batch = *Reader(packed.Open(), With({.views = {view}}, 60)).Epoch(0).Next();
  for (const Crop& crop : batch.crops()) CHECK((crop.flipped && crop.height == 4 && crop.width == 6));
}

TEST_CASE("waiting for a batch does not take it") {
  const TestDataset packed;
  Reader reader(packed.Open(), Quiet(30));
  Batches batches = reader.Epoch(0);
  const std::string before = reader.SaveState();
  CHECK(batches.Wait(200));
  CHECK(batches.Wait(0));
  CHECK(reader.SaveState() == before);
  CHECK(ReadAll(batches).size() == 2);
  CHECK(batches.Wait(0));
}

TEST_CASE("batches can hold the plan alone, and then no sample is read") {
  const TestDataset packed({.side = 200});
  Options options = Quiet(7);
  options.planned_epochs = 1;
  Reader whole(packed.Open(), options);
  options.plan_only = true;
  Reader bare(packed.Open(), options);
  CHECK((ReadAll(bare.Epoch(0)) == ReadAll(whole.Epoch(0))));
  CHECK(bare.stats().origin_bytes < whole.stats().origin_bytes / 10);
  const Batch batch = *bare.Epoch(0).Next();
  CHECK(batch.sample(0).fields().empty());
  CHECK(packed.Open().FieldsOf(batch.ids()[0]) == packed.Open().Get(batch.ids()[0]).fields());
  CHECK(packed.Open().LabelOf(batch.ids()[0]) == batch.labels()[0]);
}

TEST_CASE("recipes that cannot work are refused, and say why") {
  const TestDataset packed;
  const auto refusal = [&](const std::function<void(Recipe&)>& change) {
    Options options = With(Recipe::Train(8));
    change(options.recipe);
    return Thrown(ErrorCode::kInvalidArgument, [&] { Reader(packed.Open(), options); });
  };
  CHECK_CONTAINS(refusal([](Recipe& r) { r.mean = {124, 116, 104}; }), "divide levels by 255");
  CHECK_CONTAINS(refusal([](Recipe& r) { r.masks = true; }), "has no masks");
  CHECK_CONTAINS(refusal([](Recipe& r) { r.views.push_back({{steps::Grayscale()}}); }), "in view 1");
  CHECK_CONTAINS(refusal([](Recipe& r) { r.views[0].steps.clear(); }), "size");
  CHECK_CONTAINS(refusal([](Recipe& r) { r.mixup = Mixup{.num_classes = 2}; }), "classes for Mixup is 2");
  CHECK_CONTAINS(refusal([](Recipe& r) { r.mixup = Mixup{.mixup_alpha = NAN}; }), "mixup_alpha");
  CHECK_CONTAINS(refusal([](Recipe& r) { r = Recipe::Swav(), r.mixup = Mixup(); }), "one view");
  CHECK_CONTAINS(refusal([](Recipe& r) { r.erasing = Erasing{.area = {0.5, 0.1}}; }), "erased area");
  CHECK_CONTAINS(refusal([](Recipe& r) { r.clip = Clip{.min_gap = 3, .max_gap = 2}; }), "max_gap");
  CHECK_CONTAINS(refusal([](Recipe& r) { r = {.clip = Clip()}; }), "with a view");
  CHECK_CONTAINS(refusal([](Recipe& r) { r = Recipe::Train(16384), r.clip = Clip{.frames = 4096}; }),
                 "would take");
}

TEST_CASE("frames keep their gaps where the clip allows, and reach all of it") {
  for (int count = 1; count < 30; ++count) {
    const Clip clip{.frames = 3, .min_gap = 2, .max_gap = 5};
    std::set<int> reached, gaps;
    for (uint64_t seed = 0; seed < 500; ++seed) {
      const std::vector<int> frames = DrawFrames(clip, seed, count);
      reached.insert(frames.begin(), frames.end());
      gaps.insert({frames[1] - frames[0], frames[2] - frames[1]});
    }
    CAPTURE(count);
    CHECK(*reached.begin() == 0);
    CHECK(*reached.rbegin() == count - 1);
    CHECK(*gaps.begin() == std::min(2, (count - 1) / 2));
    if (count > 10) CHECK(gaps == std::set{2, 3, 4, 5});
  }
  CHECK(DrawFrames({.frames = 4}, 0, 2) == std::vector{0, 1, 1, 1});
  CHECK(DrawFrames({.min_gap = 10, .reverse_chance = 1, .centered = true}, 0, 101) ==
        std::vector{60, 50, 40});
  CHECK(DrawFrames({.frames = 1, .min_gap = INT32_MAX, .max_gap = INT32_MAX}, 0, 1) == std::vector{0});
}

}  // namespace
}  // namespace shardpack::testing
