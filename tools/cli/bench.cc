#include <cmath>
#include <ctime>
#include <fstream>
#include <thread>

#include "shardread/reader.h"
#include "tools/cli/fast_path.h"
#include "tools/cli/json.h"
#include "tools/cli/reader_arguments.h"

namespace shardpack::cli {
namespace {

using shardread::DType;

struct BenchArguments {
  ReaderArguments reader;
  int epochs = 1;
  double step_ms = 0;
  std::optional<double> target;
  bool json = false;
};

struct BenchResult {
  shardread::Stats stats;
  double seconds = 0, cpu_seconds = 0, first_batch_seconds = 0, peak_bytes = 0;
  std::vector<JsonObject> epochs;
};

double CpuSeconds() {
  timespec time{};
  clock_gettime(CLOCK_PROCESS_CPUTIME_ID, &time);
  return time.tv_sec + time.tv_nsec / 1e9;
}

// From /proc, since getrusage's peak includes that of the process that we were forked from.
double MemoryBytes(std::string_view key) {
  std::ifstream status("/proc/self/status");
  double kibibytes = 0;
  for (std::string word; status >> word && !(word == key && status >> kibibytes);) {
  }
  return kibibytes * kKiB;
}

absl::StatusOr<BenchResult> Measure(const BenchArguments& arguments) {
  ASSIGN_OR_RETURN(shardread::Options options, arguments.reader.Options());

  options.planned_epochs = arguments.epochs;
  options.warn_after_seconds = 0;
  // Every image counts, however small the dataset.
  options.last = options.last.value_or(shardread::Last::kExact);

  BenchResult result;
  const double start = Now(), cpu_start = CpuSeconds();
  ASSIGN_OR_RETURN(const std::vector<shardread::Source> sources, arguments.reader.OpenSources());
  shardread::Reader reader(sources, options);
  for (int epoch = 0; epoch < arguments.epochs; ++epoch) {
    for ([[maybe_unused]] const shardread::Batch& batch : reader.Epoch(epoch)) {
      if (result.first_batch_seconds == 0) result.first_batch_seconds = Now() - start;
      std::this_thread::sleep_for(std::chrono::duration<double, std::milli>(arguments.step_ms));
    }
    const shardread::Stats before = std::exchange(result.stats, reader.stats());
    const double seconds_before = std::exchange(result.seconds, Now() - start);
    result.epochs.push_back({{"images", result.stats.samples - before.samples},
                             {"seconds", {result.seconds - seconds_before, 4}},
                             {"origin_bytes", result.stats.origin_bytes - before.origin_bytes},
                             {"cache_bytes", result.stats.cache_bytes - before.cache_bytes},
                             {"memory_bytes", {MemoryBytes("VmRSS:"), 0}}});
  }
  result.cpu_seconds = CpuSeconds() - cpu_start;
  result.peak_bytes = MemoryBytes("VmHWM:");
  return result;
}

absl::Status ReportFastPath(const ReaderArguments& reader, const shardread::Stats& stats) {
  Print("  %s took the fast path, which is decoding from seek points\n",
        Quantity(stats.seek_point_samples, "sample"));
  if (stats.seek_point_samples >= stats.samples) return absl::OkStatus();
  ASSIGN_OR_RETURN(const std::vector<SourceSpec> sources, reader.OpenSourceSpecs());
  for (const SourceSpec& source : sources) {
    ASSIGN_OR_RETURN(const SampleTable selected, SelectSubset(*source.dataset, source.subset));
    ASSIGN_OR_RETURN(const FastPath survey, FastPath::Survey(*source.dataset, selected));
    Print("%s, %s", source.dataset->storage().Describe(""), survey.Text());
  }
  Print(
      "seek points also go unused while storage is the slowest stage, and with SHARDPACK_DECODER=libjpeg\n");
  return absl::OkStatus();
}

absl::Status Bench(const BenchArguments& arguments) {
  ASSIGN_OR_RETURN(const BenchResult result, Measure(arguments));
  const shardread::Stats& stats = result.stats;
  const shardread::Diagnosis diagnosis = shardread::Diagnose(stats);
  const double images = std::max<int64_t>(1, stats.samples), bytes = stats.origin_bytes + stats.cache_bytes;
  const double cpu_per_image = result.cpu_seconds / images, target = arguments.target.value_or(0);

  if (!arguments.json) {
    Print("%s in %s on %s\n", Quantity(stats.samples, "image"), FormatDuration(result.seconds),
          Quantity(stats.threads, "thread"));
    Print("  %s images/s, %s/s, %.3f ms of CPU an image\n",
          FormatCount(std::llround(stats.samples / result.seconds)), FormatSize(bytes / result.seconds),
          1e3 * cpu_per_image);
    Print("  first batch after %.2f s, peak memory %s, %s from storage and %s from the cache\n  %s\n",
          result.first_batch_seconds, FormatSize(result.peak_bytes), FormatSize(stats.origin_bytes),
          FormatSize(stats.cache_bytes), diagnosis.summary);
    if (stats.fallback_samples > 0)
      Print("  the CPU had to decode %s\n", Quantity(stats.fallback_samples, "image"));
    if (arguments.target) {
      Print("  %s images/s need %.1f cores and a bandwidth of %s/s\n", FormatCount(std::llround(target)),
            target * cpu_per_image, FormatSize(target * bytes / images));
    }
    return arguments.reader.recipe == "none" ? absl::OkStatus() : ReportFastPath(arguments.reader, stats);
  }
  JsonObject json = {{"images_per_s", {stats.samples / result.seconds, 1}},
                     {"bytes_per_s", {bytes / result.seconds, 0}},
                     {"cpu_ms_per_image", {1e3 * cpu_per_image, 4}},
                     {"bottleneck", std::string(StageName(diagnosis.bottleneck))},
                     {"diagnosis", diagnosis.summary},
                     {"images", stats.samples},
                     {"seconds", {result.seconds, 4}},
                     {"first_batch_seconds", {result.first_batch_seconds, 4}},
                     {"peak_memory_bytes", {result.peak_bytes, 0}},
                     {"threads", stats.threads},
                     {"streams", stats.streams},
                     {"origin_bytes", stats.origin_bytes},
                     {"origin_requests", stats.origin_requests},
                     {"cache_bytes", stats.cache_bytes},
                     {"seek_point_samples", stats.seek_point_samples},
                     {"fallback_samples", stats.fallback_samples}};
  if (arguments.target) {
    json.emplace_back("target", JsonObject{{"images_per_s", {target, 1}},
                                           {"cores", {target * cpu_per_image, 3}},
                                           {"bytes_per_s", {target * bytes / images, 0}}});
  }
  json.emplace_back("epochs", result.epochs);
  Write(JsonValue(json).Line());
  return absl::OkStatus();
}

}  // namespace

Command BenchCommand() {
  const auto arguments = std::make_shared<BenchArguments>();
  shardread::Options& options = arguments->reader.options;
  arguments->reader.recipe = "train";
  options.dtype = DType::kUint8;
  Command command{"bench", "Time the reader, start-up included, and say what limits it",
                  "The recipe defaults to train, and --last to exact.\n\nExample: shardpack bench out/train "
                  "--target 2000"};
  arguments->reader.DeclareOrder(command);
  arguments->reader.DeclareReading(command);
  arguments->reader.DeclareDecode(command);
  command.Add({"--epochs", "N", "How many to read (default 1)", Count(arguments->epochs, 1)});
  command.Add({"--dtype", "TYPE", "uint8, float32, float16 or bfloat16 (default uint8)",
               Choice<DType>(options.dtype, {{"uint8", DType::kUint8},
                                             {"float32", DType::kFloat32},
                                             {"float16", DType::kFloat16},
                                             {"bfloat16", DType::kBFloat16}})});
  command.Add({"--device", "cpu|cuda", "Where batches go (default cpu, or cuda with --decode cuda)",
               Choice<shardread::Device>(
                   options.device, {{"cpu", shardread::Device::kCpu}, {"cuda", shardread::Device::kCuda}})});
  command.Add({"--step-ms", "MS", "Wait this long after each batch, like a trainer",
               Parsed(arguments->step_ms, ParseAmount)});
  command.Add({"--target", "IMG_PER_S", "Say how many cores and how much bandwidth this rate needs",
               Parsed(arguments->target, ParseAmount)});
  command.Add({"--json", "", "Print one JSON object", Switch(arguments->json)});
  command.run = [arguments] { return Bench(*arguments); };
  return command;
}

}  // namespace shardpack::cli
