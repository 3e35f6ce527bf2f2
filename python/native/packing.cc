#include "python/native/packing.h"

#include <unistd.h>

#include "packer/input/table/python_process.h"
#include "packer/job/collect/sample_collector.h"
#include "packer/job/option_table.h"
#include "packer/job/parts.h"
#include "python/native/errors.h"
#include "python/native/gil.h"
#include "python/native/packing_job.h"
#include "python/native/text.h"

namespace shardpack::python {
namespace {

namespace nb = nanobind;
using namespace nb::literals;

// The system would read a path only up to a NUL, and so use another file.
std::string FromPath(nb::handle path) {
  std::string text = FromText(path);
  if (text.find('\0') != std::string::npos)
    ThrowIfError(InvalidArgument("'%s' holds a NUL, which no path or option can", Printable(text)));
  return text;
}

std::vector<std::string> FromPaths(const nb::list& paths) {
  std::vector<std::string> texts;
  texts.reserve(paths.size());
  for (const nb::handle path : paths) texts.push_back(FromPath(path));
  return texts;
}

constexpr OptionSpelling kKeywords{.keywords = true};

// `keywords` are pairs such as ("seed", "3").
template <typename Options>
Options WithKeywords(Options options, const nb::list& keywords, const PackingJob& job) {
  options.spell = kKeywords;
  for (const nb::handle keyword : keywords)
    ThrowIfError(SetOption(options, FromText(keyword[0]), FromPath(keyword[1])));
  job.Connect(options);
  return options;
}

nb::list BooleanOptions() {
  PackOptions unused;
  nb::list names;
  for (const Option& option : OptionTable(unused)) {
    if (option.value.empty() || option.value == "yes|no") names.append(ToText(option.name));
  }
  return names;
}

void StartBuild(PackingJob& job, const nb::list& sources, nb::handle output, const nb::list& keywords) {
  PackOptions options = WithKeywords(PackOptions{.output = FromPath(output)}, keywords, job);
  ThrowIfError(ResolvePart(options));
  options.input.roots = FromPaths(sources);
  job.Start([options] { return Pack(options); });
}

void StartMerge(PackingJob& job, nb::handle output) {
  job.Start([output = FromPath(output), log = job.log()] { return Merge(output, log, kKeywords); });
}

void StartIndex(PackingJob& job, const nb::list& tars, nb::handle output, const nb::list& keywords) {
  const auto options =
      WithKeywords(AdoptOptions{.tars = FromPaths(tars), .output = FromPath(output)}, keywords, job);
  job.Start([options] { return Adopt(options); });
}

nb::tuple Result(const PackingJob& job) {
  const PackSummary summary = ValueOrThrow(WithoutGil([&] { return job.Result(); }));
  nb::list splits;
  for (const SplitSummary& split : summary.splits) {
    nb::dict facts;
    facts["folder"] = ToText(split.folder);
    facts["samples"] = split.samples;
    facts["num_classes"] = split.classes;
    facts["shards"] = split.shards;
    facts["packed_bytes"] = split.packed_bytes;
    facts["source_bytes"] = split.source_bytes;
    facts["old_samples"] = split.old_samples;
    facts["existing"] = split.existing;
    facts["damaged"] = split.damaged;
    facts["damaged_list"] = ToText(split.damaged > 0 ? split.damaged_list : "");
    splits.append(facts);
  }
  return nb::make_tuple(splits, ToTexts(summary.notes));
}

struct Writer {
  std::shared_ptr<SampleCollector> samples;
};

void OpenWriter(Writer* self, const PackingJob& job, nb::handle output, const nb::list& keywords,
                nb::handle classes) {
  const PackOptions options = WithKeywords(PackOptions{.output = FromPath(output)}, keywords, job);
  std::optional<std::vector<std::string>> names;
  if (!classes.is_none()) names = FromTexts(classes);
  // The classes may come from a server that is slow to answer.
  std::unique_ptr<SampleCollector> opened =
      ValueOrThrow(Interruptibly([options, names] { return SampleCollector::Open(options, names); }));
  // A forked child must not tidy its parent's work away.
  const auto destroy = [owner = getpid()](const SampleCollector* writer) {
    if (getpid() == owner) delete writer;
  };
  new (self) Writer{{opened.release(), destroy}};
}

Field::Role ToRole(const std::string& role) {
  if (role == "image") return Field::Role::kImage;
  return role == "mask" ? Field::Role::kMask : Field::Role::kOther;
}

// Being tuples and bytes, `fields` cannot change while the GIL is released.
void Add(const Writer& writer, nb::handle source_path, nb::handle label, const nb::tuple& fields) {
  GivenSample sample;
  if (!source_path.is_none()) sample.source_path = FromText(source_path);
  if (nb::isinstance<nb::str>(label)) {
    sample.label = FromText(label);
  } else if (!label.is_none()) {
    sample.label = nb::cast<int64_t>(label);
  }
  sample.fields.reserve(fields.size());
  for (const nb::handle field : fields) {
    const auto bytes = nb::cast<nb::bytes>(field[2]);
    sample.fields.push_back(
        {{{ToRole(FromText(field[0])), FromText(field[1])}, {bytes.c_str(), bytes.size()}}});
  }
  ThrowIfError(WithoutGil([&] { return writer.samples->Add(std::move(sample)); }));
}

}  // namespace

void BindPacking(nb::module_& module) {
  module.attr("__version__") = SHARDPACK_VERSION;
  module.attr("BOOLEAN_OPTIONS") = BooleanOptions();

  module.def("use_interpreter", [](nb::handle executable, nb::handle package_parent) {
    PythonProcess::UseInterpreter(FromText(executable), FromText(package_parent));
  });

  nb::class_<PackingJob>(module, "PackingJob")
      .def(nb::init<>())
      .def("build", StartBuild)
      .def("merge", StartMerge)
      .def("index", StartIndex)
      .def("stop", &PackingJob::Stop)
      .def("wait", [](const PackingJob& job,
                      double seconds) { return WithoutGil([&] { return job.Wait(seconds); }); })
      .def("result", Result)
      .def("take_lines", [](const PackingJob& job) { return ToTexts(job.TakeLines()); })
      .def("progress", [](const PackingJob& job) {
        const PackProgress progress = job.progress();
        return nb::make_tuple(progress.done, progress.total, progress.bytes);
      });

  nb::class_<Writer>(module, "SampleCollector")
      .def("__init__", OpenWriter, "job"_a, "output"_a, "keywords"_a, "classes"_a.none())
      .def("add", Add, "source_path"_a.none(), "label"_a.none(), "fields"_a)
      .def("size", [](const Writer& writer) { return WithoutGil([&] { return writer.samples->size(); }); })
      .def("discard", [](const Writer& writer) { WithoutGil([&] { writer.samples->Discard(); }); })
      .def("finish", [](const Writer& writer, PackingJob& job) {
        job.Start([samples = writer.samples] { return samples->Finish(); });
      });
}

}  // namespace shardpack::python
