#include "reader/setup/outputs.h"

#include <algorithm>

#include "absl/strings/ascii.h"
#include "common/base/text.h"
#include "reader/recipe/checked_recipe.h"
#include "reader/setup/output_shapes.h"
#include "reader/setup/output_sources.h"

namespace shardpack {
namespace {

using OutputKind = shardread::Output::Kind;

constexpr size_t kMaxOutputs = 1024;

absl::Status CheckOutputSettings(const CheckedOutput& output) {
  const OutputKind kind = output.kind;
  const bool takes_none = kind == OutputKind::kLabel || kind == OutputKind::kId ||
                          kind == OutputKind::kPath || output.follows_image();
  const bool takes_many = kind == OutputKind::kText || kind == OutputKind::kColumn;
  if (takes_none && !output.from.empty())
    return InvalidArgument("its kind reads no field or column; name none");
  if (!takes_none && !output.is_picture() && output.from.empty())
    return InvalidArgument("name its field or column");
  if (!takes_many && output.from.size() > 1) return InvalidArgument("name only one field or column");
  if (!(output.drop_chance >= 0 && output.drop_chance <= 1))
    return InvalidArgument("drop_chance is %g; give a number from 0 to 1", output.drop_chance);
  if (!std::ranges::all_of(output.separators, absl::ascii_isascii))
    return InvalidArgument("its separators must be ASCII characters; make the column a list instead");
  const bool is_mask_type = output.type == ElementType::kUint8 || output.type == ElementType::kInt32;
  if (output.type && kind != OutputKind::kColumn && !(kind == OutputKind::kMask && is_mask_type))
    return InvalidArgument("only a column's type can be chosen, and for a mask uint8 or int32");
  const auto fits_mask = [&](int32_t id) {
    return output.type == ElementType::kInt32 || (id >= 0 && id <= UINT8_MAX);
  };
  if (!fits_mask(output.ignore) ||
      !std::ranges::all_of(output.ids, [&](const auto& id) { return fits_mask(id.second); }))
    return InvalidArgument("uint8 holds only ids from 0 to 255; choose the type int32");
  return absl::OkStatus();
}

// Null if the type holds all of the default's numbers.
const double* FirstUnfitNumber(const CheckedOutput& output, ElementType type) {
  int64_t unused = 0;
  const auto unfit = std::ranges::find_if(output.default_value,
                                          [&](double number) { return !StoreNumber(number, type, &unused); });
  return unfit == output.default_value.end() ? nullptr : &*unfit;
}

ElementType ElementTypeFor(ValueKind kind, const CheckedOutput& output) {
  if (kind == ValueKind::kBool && !FirstUnfitNumber(output, ElementType::kBool)) return ElementType::kBool;
  if (kind != ValueKind::kFloat && !FirstUnfitNumber(output, ElementType::kInt64)) return ElementType::kInt64;
  // float32 would round integers above 2^24.
  return kind == ValueKind::kInteger ? ElementType::kFloat64 : ElementType::kFloat32;
}

absl::Status CheckFallback(const CheckedOutput& output) {
  if (output.form != OutputData::Form::kTensor) return absl::OkStatus();
  const size_t whole = output.kind == OutputKind::kImage ? 3 : output.row_elements();
  if (output.default_value.size() > 1 && output.default_value.size() != whole) {
    return InvalidArgument("its default has %d numbers; give one%s", output.default_value.size(),
                           whole > 1 ? absl::StrFormat(", or %d", whole) : "");
  }
  const ElementType type = output.type.value_or(ElementType::kUint8);
  if (const double* unfit = FirstUnfitNumber(output, type))
    return InvalidArgument("its default is %g, which %s cannot hold; give another", *unfit,
                           FactsOf(type).name);
  return absl::OkStatus();
}

absl::Status ChooseColumnForm(CheckedOutput& output, ColumnType type, const SampledSources& sampled) {
  if (output.from.size() > 1 && !type.is_number())
    return InvalidArgument("only columns of single numbers can be joined; give each its own output");
  if (type.kind == ValueKind::kText) {
    output.form = type.is_list ? OutputData::Form::kJson : OutputData::Form::kText;
    return output.type ? InvalidArgument("the column holds text; give it no type") : absl::OkStatus();
  }
  output.type = output.type.value_or(ElementTypeFor(type.kind, output));
  if (output.from.size() > 1) output.shape = {std::ssize(output.from)};
  return type.is_list ? LearnListLength(sampled, output) : absl::OkStatus();
}

absl::Status ChooseForm(CheckedOutput& output, ColumnType column, const SampledSources& sampled,
                        const Log& log) {
  switch (output.kind) {
    case OutputKind::kLabel:
    case OutputKind::kId:
      output.type = ElementType::kInt64;
      break;
    case OutputKind::kArray:
      return LearnArrayShape(sampled, output);
    case OutputKind::kColumn:
      return ChooseColumnForm(output, column, sampled);
    case OutputKind::kMultiHot:
      return LearnValues(sampled.sources, column, log, output);
    case OutputKind::kPath:
    case OutputKind::kText:
      output.form = OutputData::Form::kText;
      break;
    case OutputKind::kJson:
      output.form = OutputData::Form::kJson;
      break;
    case OutputKind::kBytes:
      output.form = OutputData::Form::kBytes;
      break;
    case OutputKind::kObjects:
      output.form = OutputData::Form::kObjects;
      break;
    case OutputKind::kImage:
    case OutputKind::kMask:
    case OutputKind::kOriginalSize:
    case OutputKind::kCropOffset:
    case OutputKind::kPixelMask:
      break;
  }
  return absl::OkStatus();
}

absl::Status CompleteOutput(CheckedOutput& output, const SampledSources& sampled, OutputPlan& plan,
                            const Log& log) {
  RETURN_IF_ERROR(CheckOutputSettings(output));
  ASSIGN_OR_RETURN(const ColumnType column, FindOutputSources(sampled.sources, output, plan));
  RETURN_IF_ERROR(ChooseForm(output, column, sampled, log));
  return CheckFallback(output);
}

absl::Status CheckAgainstRecipe(const CheckedOutput& output, const shardread::Recipe& recipe,
                                int earlier_images) {
  const OutputKind kind = output.kind;
  const bool is_mixed = kind == OutputKind::kImage && earlier_images == 0 && !output.may_be_missing();
  if (recipe.mixup && !is_mixed && kind != OutputKind::kLabel && kind != OutputKind::kId &&
      kind != OutputKind::kPath)
    return InvalidArgument(
        "Mixup mixes one image without a default and its label, and nothing else; mix in the training loop");
  if (!output.is_picture() && !output.follows_image()) return absl::OkStatus();
  if (output.follows_image() && recipe.clip)
    return InvalidArgument("it follows one image, and the recipe gives a clip; leave one of the two out");
  if (recipe.views.empty())
    return InvalidArgument("images and masks need a recipe; give one, or ask for their bytes");
  if (output.view < 0 || output.view >= std::ssize(recipe.views))
    return InvalidArgument("the recipe has no view %d; they run from 0 to %d", output.view,
                           recipe.views.size() - 1);
  if (recipe.clip && !output.from.empty())
    return InvalidArgument("a clip has one image and one mask for each frame; name those in `fields`");
  return CheckNormalization(output.mean.value_or(recipe.mean), output.std.value_or(recipe.std));
}

absl::Status InOutput(const CheckedOutput& output, const absl::Status& status) {
  return Annotate(status, absl::StrFormat("in the output '%s', ", Printable(output.name)));
}

}  // namespace

absl::StatusOr<OutputPlan> OutputPlan::Make(std::span<const shardread::Output> outputs,
                                            std::span<const SourceSpec> sources, const Population& population,
                                            const Log& log) {
  if (outputs.size() > kMaxOutputs)
    return InvalidArgument("a batch may have %d outputs at most", kMaxOutputs);
  OutputPlan plan;
  for (const shardread::Output& wanted : outputs) {
    if (std::ranges::count(outputs, wanted.name, &shardread::Output::name) > 1)
      return InvalidArgument("several outputs are called '%s'; give each its own name",
                             Printable(wanted.name));
    CheckedOutput output{wanted, static_cast<int>(plan.outputs.size())};
    RETURN_IF_ERROR(InOutput(output, CompleteOutput(output, {sources, population}, plan, log)));
    plan.outputs.push_back(std::move(output));
  }
  return plan;
}

absl::StatusOr<shardread::Recipe> OutputPlan::Fit(shardread::Recipe recipe) const {
  if (!outputs.empty()) recipe.masks = false;
  int images = 0;
  for (const CheckedOutput& output : outputs) {
    RETURN_IF_ERROR(InOutput(output, CheckAgainstRecipe(output, recipe, images)));
    images += output.kind == OutputKind::kImage;
    recipe.masks |= output.kind == OutputKind::kMask && output.from.empty();
  }
  const auto follower = std::ranges::find_if(outputs, &CheckedOutput::follows_image);
  if (follower != outputs.end() && images == 0)
    return InOutput(*follower, InvalidArgument("there is no image to follow; add one to the outputs"));
  if (!outputs.empty() && (recipe.mixup ? images == 0 : recipe.clip && !needs_main_image()))
    return InvalidArgument("a recipe with Mixup or a clip needs an image among the outputs; add one");
  return recipe;
}

bool OutputPlan::needs_main_image() const {
  return outputs.empty() || std::ranges::any_of(outputs, [](const CheckedOutput& output) {
           return output.is_picture() && output.from.empty();
         });
}

std::vector<std::string> OutputPlan::OtherPictures() const {
  std::vector<std::string> others;
  for (const CheckedOutput& output : outputs) {
    if (!output.is_picture() || output.sources.empty()) continue;
    std::ranges::copy_if(output.sources[0].fields, std::back_inserter(others),
                         [](const std::string& field) { return field.find('.') != field.npos; });
  }
  return others;
}

bool OutputPlan::has_one_picture() const {
  const auto first = std::ranges::find_if(outputs, &CheckedOutput::is_picture);
  return outputs.empty() ||
         (first != outputs.end() && std::all_of(first, outputs.end(), [&](const CheckedOutput& output) {
            return !output.is_picture() || (output.kind == OutputKind::kImage && output.from == first->from);
          }));
}

}  // namespace shardpack
