#include "python/native/packing.h"

#include <unistd.h>

#include <algorithm>

#include "packer/job/collect/sample_collector.h"
#include "packer/job/parts.h"
#include "python/native/errors.h"
#include "python/native/gil.h"
#include "python/native/packing_job.h"
#include "python/native/text.h"
#include "tools/cli/pack_arguments.h"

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

// `flags` are pairs such as ("--seed", "3"), which the command's own options take.
void TakeFlags(const cli::Command& command, const nb::list& flags) {
  for (const nb::handle flag : flags) {
    const std::string name = FromText(flag[0]);
    const auto argument = std::find_if(command.arguments.begin(), command.arguments.end(),
                                       [&](const cli::Argument& known) { return known.name == name; });
    if (argument == command.arguments.end()) ThrowIfError(InvalidArgument("there is no %s", Printable(name)));
    ThrowIfError(Annotate(argument->take(FromPath(flag[1])), name + ": "));
  }
}

PackOptions ToPackOptions(const PackingJob& job, nb::handle output, const nb::list& flags) {
  PackOptions options{.output = FromPath(output)};
  std::optional<std::string> part;
  cli::Command command;
  cli::DeclareBuildOptions(command, options, part);
  TakeFlags(command, flags);
  ThrowIfError(cli::TakePart(part, options));
  job.Connect(options);
  return options;
}

void StartBuild(PackingJob& job, const nb::list& sources, nb::handle output, const nb::list& flags) {
  PackOptions options = ToPackOptions(job, output, flags);
  options.input.roots = FromPaths(sources);
  job.Start([options] { return Pack(options); });
}

void StartMerge(PackingJob& job, nb::handle output) {
  job.Start([output = FromPath(output), log = job.log()] { return Merge(output, log); });
}

void StartIndex(PackingJob& job, const nb::list& tars, nb::handle output, const nb::list& flags) {
  AdoptOptions options{.tars = FromPaths(tars), .output = FromPath(output)};
  cli::Command command;
  cli::DeclareIndexOptions(command, options);
  TakeFlags(command, flags);
  job.Connect(options);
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

void OpenWriter(Writer* self, const PackingJob& job, nb::handle output, const nb::list& flags,
                nb::handle classes) {
  const PackOptions options = ToPackOptions(job, output, flags);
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
void Add(const Writer& writer, nb::handle source, nb::handle label, const nb::tuple& fields) {
  GivenSample sample;
  if (!source.is_none()) sample.source = FromText(source);
  if (nb::isinstance<nb::str>(label)) {
    sample.label = FromText(label);
  } else if (!label.is_none()) {
    sample.label = nb::cast<int64_t>(label);
  }
  sample.fields.reserve(fields.size());
  for (const nb::handle field : fields) {
    const auto bytes = nb::cast<nb::bytes>(field[2]);
    sample.fields.push_back(
        {{ToRole(FromText(field[0])), FromText(field[1])}, {bytes.c_str(), bytes.size()}});
  }
  ThrowIfError(WithoutGil([&] { return writer.samples->Add(std::move(sample)); }));
}

}  // namespace

void BindPacking(nb::module_& module) {
  module.attr("__version__") = SHARDPACK_VERSION;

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
      .def("__init__", OpenWriter, "job"_a, "output"_a, "flags"_a, "classes"_a.none())
      .def("add", Add, "source"_a.none(), "label"_a.none(), "fields"_a)
      .def("size", [](const Writer& writer) { return WithoutGil([&] { return writer.samples->size(); }); })
      .def("discard", [](const Writer& writer) { WithoutGil([&] { writer.samples->Discard(); }); })
      .def("finish", [](const Writer& writer, PackingJob& job) {
        job.Start([samples = writer.samples] { return samples->Finish(); });
      });
}

}  // namespace shardpack::python
