#include "python/native/options.h"

#include <nanobind/ndarray.h>

#include "common/base/cores.h"
#include "python/native/attributes.h"
#include "python/native/dataset.h"
#include "reader/api/access.h"
#include "reader/setup/memory_limit.h"

namespace shardpack::python {

namespace nb = nanobind;
using shardread::DecodeOn;
using shardread::DType;
using shardread::LabelRule;
using shardread::Last;
using shardread::Layout;

namespace {

shardread::Output ToOutput(const Attributes& from) {
  using Kind = shardread::Output::Kind;
  shardread::Output to{.name = FromText(from["name"]), .from = FromTexts(from["sources"])};
  to.kind = from.Choose<Kind>("kind", {{"Image", Kind::kImage},
                                       {"Mask", Kind::kMask},
                                       {"Label", Kind::kLabel},
                                       {"Id", Kind::kId},
                                       {"Array", Kind::kArray},
                                       {"Column", Kind::kColumn},
                                       {"MultiHot", Kind::kMultiHot},
                                       {"Path", Kind::kPath},
                                       {"Text", Kind::kText},
                                       {"Json", Kind::kJson},
                                       {"Bytes", Kind::kBytes},
                                       {"OriginalSize", Kind::kOriginalSize},
                                       {"CropOffset", Kind::kCropOffset},
                                       {"PixelMask", Kind::kPixelMask},
                                       {"Objects", Kind::kObjects}});
  from.Read("default_value", to.default_value);
  from.Read("view", to.view);
  from.Read("colors", to.colors);
  from.Read("mean", to.mean);
  from.Read("std", to.std);
  if (const auto name = from.Get<std::optional<std::string>>("dtype");
      name && !(to.type = ElementTypeNamed(*name)))
    ThrowIfError(InvalidArgument("an output's dtype cannot be %s; give one such as float64 or int32",
                                 Printable(*name)));
  to.key = from.Get<std::optional<std::string>>("key").value_or("");
  from.Read("lines", to.lines);
  from.Read("drop_chance", to.drop_chance);
  to.values = FromTexts(from["values"]);
  from.Read("separators", to.separators);
  for (const auto [stored, id] : from.Get<std::vector<std::array<int32_t, 2>>>("ids")) to.ids[stored] = id;
  from.Read("ignore", to.ignore);
  using Format = shardread::Output::BoxFormat;
  to.box_format = from.Choose<Format>(
      "format", {{"xyxy", Format::kXyxy}, {"xywh", Format::kXywh}, {"cxcywh", Format::kCxcywh}});
  from.Read("normalized", to.normalized);
  return to;
}

}  // namespace

shardread::Options ToOptions(nb::handle options) {
  const Attributes from(nb::borrow(options));
  shardread::Options to;
  from.Read("batch_size", to.batch_size);
  to.dtype = from.Choose<DType>("dtype", {{"uint8", DType::kUint8},
                                          {"float32", DType::kFloat32},
                                          {"float16", DType::kFloat16},
                                          {"bfloat16", DType::kBFloat16}});
  to.layout = from.Choose<Layout>(
      "layout", {{"nchw", Layout::kNCHW}, {"nhwc", Layout::kNHWC}, {"channels_last", Layout::kNHWC}});
  if (auto fields = from.OptionalTexts("fields")) {
    to.plan_only = fields->empty();
    to.fields = *std::move(fields);
  }
  for (const nb::handle output : from["outputs"])
    to.outputs.push_back(ToOutput(Attributes(nb::borrow(output))));

  from.Read("seed", to.seed);
  to.shuffle = from.Get<bool>("shuffle");
  to.last = from.Choose<Last>("last", {{"exact", Last::kExact}, {"drop", Last::kDrop}, {"pad", Last::kPad}});
  from.Read("order", to.order);
  from.Read("shuffle_window", to.shuffle_window);
  from.Read("epoch_samples", to.epoch_samples);
  from.Read("augment_repeats", to.augment_repeats);
  from.Read("partitions", to.partitions);
  from.Read("nodes", to.nodes);
  to.label_rule = from.Choose<LabelRule>(
      "label_rule", {{"name", LabelRule::kName}, {"offset", LabelRule::kOffset}, {"keep", LabelRule::kKeep}});

  from.Read("rank", to.rank);
  from.Read("world_size", to.world_size);
  from.Read("cuda_device", to.cuda_device);
  if (to.cuda_device) to.device = shardread::Device::kCuda;
  // NOLINTNEXTLINE(performance-no-int-to-ptr): torch gives its streams as integers.
  to.stream = reinterpret_cast<void*>(from.Get<uintptr_t>("stream"));
  to.decode = from.Choose<DecodeOn>(
      "decode",
      {{"cpu", DecodeOn::kCpu}, {"cuda", DecodeOn::kCuda}, {"cuda-on-host", DecodeOn::kCudaOnHost}});

  from.Read("threads", to.threads);
  from.Read("memory_limit", to.memory_limit);
  if (const auto local_ranks = from.Get<std::optional<int>>("local_ranks")) {
    if (to.threads == 0) to.threads = CoreShare(ReadCoreLimits(), *local_ranks);
    to.memory_limit = ValueOrThrow(ResolveMemoryLimit(to.memory_limit, to.world_size, local_ranks));
  }
  from.Read("planned_epochs", to.planned_epochs);
  from.Read("max_bad_samples", to.max_bad_samples);
  from.Read("warn_after_seconds", to.warn_after_seconds);
  return to;
}

std::vector<shardread::Source> ToSources(nb::handle sources) {
  std::vector<shardread::Source> list;
  for (const nb::handle source : sources) {
    const Attributes from(nb::borrow(source));
    shardread::Source& to =
        list.emplace_back(nb::cast<const DatasetHandle&>(from["dataset"].attr("_native")).dataset);
    if (const nb::object kept = from["_id_array"]; kept.is_none()) {
      from.Read("ids", to.ids);
    } else {
      const auto ids = nb::cast<nb::ndarray<const int64_t, nb::ndim<1>, nb::c_contig>>(kept);
      to.ids.emplace(ids.data(), ids.data() + ids.size());
    }
    to.paths = from.OptionalTexts("paths");
    to.classes = from.OptionalTexts("classes");
    from.Read("balance_classes", to.balance_classes);
    from.Read("class_weights", to.class_weights);
    from.Read("repeat", to.repeat);
    from.Read("weight", to.weight);
    to.where = FromTexts(from["where"]);
    to.weight_column = from.Get<std::optional<std::string>>("weight_column").value_or("");
    to.repeat_column = from.Get<std::optional<std::string>>("repeat_column").value_or("");
  }
  return list;
}

}  // namespace shardpack::python
