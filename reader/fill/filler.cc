#include "reader/fill/filler.h"

#include "reader/fill/geometry_filler.h"
#include "reader/fill/image_filler.h"
#include "reader/fill/mixup_filler.h"
#include "reader/fill/output_fillers.h"

namespace shardpack {
namespace {

// Hands over the samples as they are stored.
class SampleFiller final : public Filler {
 public:
  void Start(const StepPlan& plan, BatchData& batch) const override {
    batch.samples.resize(plan.rows.size());
  }

  void Fill(FillTask& task) const override {
    for (const Row& row : task.rows) task.batch.samples[row.number] = row.sample;
  }
};

// Copies the labels into a tensor, so that they are uploaded with the images.
class LabelFiller final : public Filler {
 public:
  std::vector<TensorSpec> Tensors(int rows) const override {
    return {{.name = kLabelsTensor, .shape = {rows}, .type = ElementType::kInt64}};
  }

  void Fill(FillTask& task) const override {
    auto* labels = static_cast<int64_t*>(task.batch.Find(kLabelsTensor)->memory->values());
    for (const Row& row : task.rows) labels[row.number] = task.batch.labels[row.number];
  }
};

}  // namespace

std::vector<std::unique_ptr<const Filler>> MakeFillers(const FillSpec& spec) {
  std::vector<std::unique_ptr<const Filler>> fillers;
  // These come first, so that no job is drawn for a row that they refuse.
  for (const CheckedOutput& output : spec.outputs) {
    if (!output.is_picture() && !output.follows_image()) fillers.push_back(NewOutputFiller(output));
  }
  if (spec.recipe.decodes()) {
    fillers.push_back(std::make_unique<ImageFiller>(spec));
  } else if (spec.outputs.empty()) {
    fillers.push_back(std::make_unique<SampleFiller>());
  }
  for (const CheckedOutput& output : spec.outputs) {
    if (output.follows_image()) fillers.push_back(NewGeometryFiller(spec, output));
  }
  if (spec.recipe.mixup) fillers.push_back(std::make_unique<MixupFiller>(spec.recipe));
  if (spec.on_device) fillers.push_back(std::make_unique<LabelFiller>());
  return fillers;
}

}  // namespace shardpack
