#include "python/native/dataset.h"

#include <numeric>

#include "common/base/hash.h"
#include "common/base/units.h"
#include "common/dataset/field_choice.h"
#include "python/native/arrays.h"
#include "python/native/gil.h"
#include "python/native/text.h"
#include "reader/api/access.h"

namespace shardpack::python {

namespace nb = nanobind;
using namespace nb::literals;
using shardread::Dataset;

namespace {

void Flush(LogQueue& lines, nb::handle log) {
  if (!log.is_valid() || log.is_none()) return;
  for (const std::string& line : lines.Take()) log(ToMessage(line));
}

// Runs a read without the GIL. A remote read can stall for minutes, so it gets a thread and Ctrl-C can
// interrupt it. For a local read, a thread would cost more than the read.
template <typename Read>
auto Blocking(const DatasetHandle& handle, Read read) {
  const auto work = [dataset = handle.dataset, read = std::move(read)] { return read(dataset); };
  auto result = handle.remote ? Interruptibly(work, [&] { FlushLog(handle); }) : WithoutGil(work);
  FlushLog(handle);
  return result;
}

struct PictureFields {
  std::vector<std::string> images, masks;  // By frame; empty for no mask.
  bool ambiguous = false;
};

// The fields that a recipe would take. `id` must exist.
PictureFields ChoosePictures(const Dataset& dataset, int64_t id, const FieldChoice& choice) {
  const auto stored = shardread::Access::Stored(dataset);
  const size_t shard = stored->ShardOf(id);
  const uint32_t sample = id - stored->first_id(shard);
  const auto index = ValueOrThrow(stored->IndexAround(shard, sample));
  const uint64_t seed = 0;
  const ChosenMembers chosen = MemberChooser(*index, choice).Choose(sample, {&seed, 1});
  const auto name = [&](int position) {
    return position < 0 ? std::string() : index->fields()[chosen.members[position].field];
  };
  PictureFields fields{.ambiguous = chosen.pictures.ambiguous};
  for (const Picture& picture : chosen.pictures.chosen) {
    fields.images.push_back(name(picture.image));
    fields.masks.push_back(name(picture.mask));
  }
  return fields;
}

std::vector<int> EveryFrame(uint64_t /*seed*/, int count) {
  std::vector<int> frames(count);
  std::iota(frames.begin(), frames.end(), 0);
  return frames;
}

nb::tuple PicturesOf(const DatasetHandle& self, int64_t id, nb::handle names, nb::handle wanted) {
  const std::string what = FromText(wanted);
  FieldChoice choice{.use = what == "main" ? FieldChoice::Use::kMainImage : FieldChoice::Use::kPictures,
                     .masks = what == "masks",
                     .frames = EveryFrame};
  std::vector<std::string> listed = FromTexts(names);
  // Drop the names that are not images. Python code lists those only to have them read ahead.
  std::erase_if(listed, [](const std::string& name) { return !ImageFieldRank(name); });
  if (!listed.empty()) choice.names = std::move(listed);
  const PictureFields found =
      Blocking(self, [id, choice](const Dataset& dataset) { return ChoosePictures(dataset, id, choice); });
  return nb::make_tuple(ToTexts(found.images), ToTexts(found.masks), found.ambiguous);
}

std::vector<int32_t> ReadAllLabels(const Dataset& dataset) {
  const auto stored = shardread::Access::Stored(dataset);
  std::vector<int32_t> all(stored->samples());
  ThrowIfError(
      ParallelFor(stored->manifest().shards.size(), kIndexReadsAtOnce, [&](size_t shard) -> absl::Status {
        ASSIGN_OR_RETURN(const std::vector<int32_t> labels, stored->Labels(shard));
        std::ranges::copy(labels, all.data() + stored->first_id(shard));
        return absl::OkStatus();
      }));
  std::ranges::replace(all, kRemoved, kNoLabel);
  return all;
}

nb::object AllLabels(const DatasetHandle& self) {
  std::vector<int32_t> labels =
      Interruptibly([dataset = self.dataset] { return AtBorder([&] { return ReadAllLabels(dataset); }); },
                    [&] { FlushLog(self); });
  FlushLog(self);
  return ToArray(std::move(labels));
}

bool StartsWithDataset(const DatasetHandle& self, uint64_t size, nb::handle fingerprint) {
  const auto stored = shardread::Access::Stored(self.dataset);
  const Manifest& manifest = stored->manifest();
  for (size_t shards = 0; shards <= manifest.shards.size(); ++shards) {
    if (stored->first_id(shards) == size && HashToHex(manifest.Fingerprint(shards)) == FromText(fingerprint))
      return true;
  }
  return false;
}

nb::list ImageFields(nb::handle names) {
  std::vector<std::string> fields = FromTexts(names);
  std::erase_if(fields, [](const std::string& name) {
    return !ImageFieldRank(name) || ParsePictureName(name).is_mask;
  });
  return ToTexts(fields);
}

void Open(DatasetHandle* self, nb::handle location, nb::handle cache_folder, uint64_t cache_size,
          double timeout_seconds, nb::handle bearer_token, nb::handle headers, nb::handle ca_file,
          nb::handle s3_endpoint, nb::handle s3_region, nb::handle s3_profile, bool s3_anonymous,
          nb::object log) {
  shardread::OpenOptions options{.cache_folder = FromText(cache_folder),
                                 .cache_size = cache_size,
                                 .timeout_seconds = timeout_seconds,
                                 .bearer_token = FromText(bearer_token),
                                 .headers = FromTexts(headers),
                                 .ca_file = FromText(ca_file),
                                 .s3_endpoint = FromText(s3_endpoint),
                                 .s3_region = FromText(s3_region),
                                 .s3_profile = FromText(s3_profile),
                                 .log = nullptr,
                                 .s3_anonymous = s3_anonymous};
  const auto lines = std::make_shared<LogQueue>();
  if (!log.is_none()) options.log = [lines](const std::string& line) { lines->Add(line); };
  const std::string place = FromText(location);
  DatasetHandle handle{
      Interruptibly([place, options] { return Dataset::Open(place, options); }, [&] { Flush(*lines, log); }),
      place.find("://") != std::string::npos, lines, std::move(log)};
  FlushLog(handle);
  new (self) DatasetHandle(std::move(handle));
}

// The log function may refer back to the dataset, so the garbage collector must see it.
int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  if (nb::inst_ready(self)) Py_VISIT(nb::inst_ptr<DatasetHandle>(self)->log.ptr());
  return 0;
}

int Clear(PyObject* self) {
  if (nb::inst_ready(self)) nb::inst_ptr<DatasetHandle>(self)->log.reset();
  return 0;
}

}  // namespace

void FlushLog(const DatasetHandle& handle) { Flush(*handle.lines, handle.log); }

nb::dict ToFields(const shardread::Sample& sample) {
  nb::dict fields;
  for (const std::string& name : sample.fields()) {
    const std::string_view bytes = sample.field(name);
    fields[ToText(name)] = nb::bytes(bytes.data(), bytes.size());
  }
  return fields;
}

void BindDataset(nb::module_& module) {
  static const PyType_Slot kSlots[] = {{Py_tp_traverse, reinterpret_cast<void*>(Traverse)},
                                       {Py_tp_clear, reinterpret_cast<void*>(Clear)},
                                       {0, nullptr}};
  using Self = const DatasetHandle&;
  nb::class_<DatasetHandle>(module, "Dataset", nb::type_slots(kSlots))
      .def("__init__", Open, "location"_a, nb::kw_only(), "cache_folder"_a = "", "cache_size"_a = 0,
           "timeout_seconds"_a = 0, "bearer_token"_a = "", "headers"_a = nb::tuple(), "ca_file"_a = "",
           "s3_endpoint"_a = "", "s3_region"_a = "", "s3_profile"_a = "", "s3_anonymous"_a = false,
           "log"_a = nb::none())
      .def_prop_ro("size", [](Self self) { return self.dataset.size(); })
      .def_prop_ro("classes", [](Self self) { return ToTexts(self.dataset.classes()); })
      .def_prop_ro("fields", [](Self self) { return ToTexts(self.dataset.fields()); })
      .def_prop_ro("columns", [](Self self) { return ToTexts(self.dataset.columns()); })
      .def_prop_ro("fingerprint", [](Self self) { return ToText(self.dataset.fingerprint()); })
      .def(
          "get",
          [](Self self, int64_t id, nb::handle fields) {
            return ToFields(Blocking(self, [id, names = FromTexts(fields)](const Dataset& dataset) {
              return dataset.Get(id, names);
            }));
          },
          "id"_a, "fields"_a = nb::tuple())
      .def(
          "fields_of",
          [](Self self, int64_t id) {
            return ToTexts(Blocking(self, [id](const Dataset& dataset) { return dataset.FieldsOf(id); }));
          },
          "id"_a)
      .def(
          "label_of",
          [](Self self, int64_t id) {
            return Blocking(self, [id](const Dataset& dataset) { return dataset.LabelOf(id); });
          },
          "id"_a)
      .def("pinned_location",
           [](const DatasetHandle& handle) {
             return ToText(shardread::Access::Stored(handle.dataset)->Location());
           })
      .def(
          "source_path",
          [](Self self, int64_t id) {
            return ToText(Blocking(self, [id](const Dataset& dataset) { return dataset.SourcePath(id); }));
          },
          "id"_a)
      .def(
          "is_removed",
          [](Self self, int64_t id) {
            return Blocking(self, [id](const Dataset& dataset) { return dataset.IsRemoved(id); });
          },
          "id"_a)
      .def("labels", AllLabels)
      .def("starts_with", StartsWithDataset, "size"_a, "fingerprint"_a)
      .def("pictures_of", PicturesOf, "id"_a, "names"_a, "wanted"_a)
      .def("flush_log", FlushLog);
  module.def("image_fields", ImageFields, "names"_a);
  module.def(
      "parse_size", [](nb::handle text) { return ValueOrThrow(ParseSize(FromText(text))); }, "text"_a);
}

}  // namespace shardpack::python
