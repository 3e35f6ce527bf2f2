#include "common/base/hash.h"
#include "reader/cuda/cuda_device.h"
#include "reader/plan/schedule.h"
#include "shardread/reader.h"
#include "tools/cli/json.h"
#include "tools/cli/reader_arguments.h"
#include "tools/cli/state_file.h"

namespace shardpack::cli {
namespace {

struct ReadArguments {
  ReaderArguments reader;
  std::optional<int64_t> epoch, stop_after;
  std::optional<std::string> save_state, resume;
};

absl::StatusOr<uint64_t> HashPixels(const shardread::Batch& batch) {
  uint64_t hash = 0;
  std::string copy;
  for (int view = 0; view < batch.views(); ++view) {
    const auto shape = batch.shape(view);
    std::string_view pixels(static_cast<const char*>(batch.images(view)),
                            batch.valid() * shape[1] * shape[2] * shape[3]);
    if (batch.cuda_device() >= 0) {
      copy.resize(pixels.size());
      RETURN_IF_ERROR(CopyFromCuda(batch.cuda_device(), pixels.data(), copy.data(), copy.size()));
      pixels = copy;
    }
    hash = Hash(pixels, hash);
  }
  return hash;
}

absl::Status PrintBatch(const shardread::Batch& batch, bool mixed) {
  const int valid = batch.valid();
  const auto valid_rows = [&](const auto& rows) { return std::vector(rows.begin(), rows.begin() + valid); };
  JsonObject json = {
      {"step", batch.step()}, {"ids", valid_rows(batch.ids())}, {"labels", valid_rows(batch.labels())}};
  if (mixed) json.emplace_back("source_indices", valid_rows(batch.source_indices()));
  ASSIGN_OR_RETURN(const uint64_t pixels, HashPixels(batch));
  if (batch.views() > 0) json.emplace_back("pixels", HashToHex(pixels));
  std::vector<int64_t> bad_ids;
  for (const shardread::BadSample& bad : batch.bad_samples()) bad_ids.push_back(bad.id);
  if (!bad_ids.empty()) json.emplace_back("bad_ids", bad_ids);
  Write(JsonValue(json).Line());
  return absl::OkStatus();
}

absl::Status Read(const ReadArguments& arguments) {
  ASSIGN_OR_RETURN(shardread::Options options, arguments.reader.Options());
  options.dtype = shardread::DType::kUint8;
  options.layout = shardread::Layout::kNHWC;

  StateFile state;
  if (arguments.resume) {
    ASSIGN_OR_RETURN(state, ReadStateFile(*arguments.resume));
    options.seed = arguments.reader.seed.value_or(state.saved.seed);
    options.order = arguments.reader.order.value_or(state.saved.order);
    if (!options.shuffle) options.shuffle = state.saved.shuffle;
    if (!options.last) options.last = LastFromName(state.saved.last);
  }
  const int64_t epoch = arguments.epoch.value_or(state.epoch);
  options.planned_epochs = epoch + (epoch < INT64_MAX);

  ASSIGN_OR_RETURN(const std::vector<shardread::Source> sources, arguments.reader.OpenSources());
  shardread::Reader reader(sources, options);
  if (arguments.resume) {
    try {
      reader.LoadState(state.text);
    } catch (const shardread::Error& error) {
      return Mismatch("%s: %s", Printable(*arguments.resume), error.what());
    }
  }
  if (state.starts_afresh) reader = shardread::Reader(sources, options);
  shardread::Batches batches = reader.Epoch(epoch);
  for (int64_t steps = 0; steps != arguments.stop_after; ++steps) {
    const std::optional<shardread::Batch> batch = batches.Next();
    if (!batch) break;
    RETURN_IF_ERROR(PrintBatch(*batch, sources.size() > 1));
    // Whole lines, for ranks that share a pipe; and a state must never count a batch that was not printed.
    if (std::fflush(stdout) != 0) return SystemError(errno, "write", "the batches");
  }
  if (!arguments.save_state) return absl::OkStatus();
  return WriteStateFile(*arguments.save_state, reader.SaveState(), reader.rank());
}

}  // namespace

Command ReadCommand() {
  const auto arguments = std::make_shared<ReadArguments>();
  Command command{
      "read", "Stream and check one rank's epoch, as a trainer would",
      "Prints a line of JSON for each batch: step, ids and labels; also a hash of the pixels with a recipe.\n"
      "With --resume, the epoch, seed, order, shuffle and --last default to the state's.\n\n"
      "Example: shardpack read out/train --rank 0 --world-size 8 --stop-after 10 --save-state state.json"};
  arguments->reader.DeclareOrder(command);
  arguments->reader.DeclareReading(command);
  arguments->reader.DeclareDecode(command);
  command.Add(
      {"--epoch", "E", "The epoch to read (default 0)", Integer(arguments->epoch, int64_t{0}, INT64_MAX)});
  command.Add({"--stop-after", "STEPS", "Stop after this many steps of this run",
               Integer(arguments->stop_after, int64_t{0}, INT64_MAX)});
  command.Add({"--save-state", "FILE", "Save the position at the end", Text(arguments->save_state)});
  command.Add({"--resume", "FILE", "Go on from a saved position, or from a Loader's state_dict() as JSON",
               Text(arguments->resume)});
  command.run = [arguments] { return Read(*arguments); };
  return command;
}

}  // namespace shardpack::cli
