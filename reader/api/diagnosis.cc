// Says what limits a reader: the stage that would be slowest on its own.
#include <cmath>

#include "absl/strings/str_format.h"
#include "common/base/units.h"
#include "shardread/stats.h"

namespace shardread {

using namespace shardpack;

namespace {

double Ratio(double amount, double over) { return over > 0 ? amount / over : 0; }

std::string Rate(double rate) {
  return rate < 10 ? absl::StrFormat("%.1f", rate) : FormatCount(std::llround(rate));
}

double ThreadSecondsPerSample(const Stats& stats) {
  return Ratio(stats.unpack_seconds, stats.fetched_samples) +
         Ratio(stats.decode_seconds, stats.decoded_samples);
}

std::string Explain(const Diagnosis& diagnosis, const Stats& stats) {
  switch (diagnosis.bottleneck) {
    case Stage::kStorage:
      return absl::StrFormat(
          "storage gives %s samples/s (%s/s in %s) and decoding could do %s; a local cache "
          "(SHARDPACK_CACHE), smaller images (build --short-side) or faster storage would help",
          Rate(diagnosis.storage_rate),
          FormatSize(Ratio(stats.origin_bytes + stats.cache_bytes, stats.storage_seconds)),
          Quantity(stats.streams, "stream"), Rate(diagnosis.decode_rate));
    case Stage::kDecode:
      return absl::StrFormat(
          "decoding gives %s samples/s (%.2f ms of wall time each on %s) and storage could do %s; more cores "
          "for each rank or smaller images (build --short-side) would help",
          Rate(diagnosis.decode_rate), 1e3 * ThreadSecondsPerSample(stats), Quantity(stats.threads, "thread"),
          Rate(diagnosis.storage_rate));
    case Stage::kUpload:
      return absl::StrFormat(
          "copies to the GPU finish at %s samples/s and decoding could do %s; if the GPU is busy, it is the "
          "limit, and if not, check its PCIe link and run the rank on the GPU's NUMA node",
          Rate(diagnosis.upload_rate), Rate(diagnosis.decode_rate));
    case Stage::kTrainer:
      break;
  }
  return absl::StrFormat(
      "the trainer takes %s samples/s, and storage could give %s and decoding %s; the reader keeps up",
      Rate(diagnosis.trainer_rate), Rate(diagnosis.storage_rate), Rate(diagnosis.decode_rate));
}

}  // namespace

const char* StageName(Stage stage) {
  constexpr const char* kNames[] = {"storage", "decode", "upload", "trainer"};
  return kNames[static_cast<int>(stage)];
}

Diagnosis Diagnose(const Stats& stats) {
  Diagnosis diagnosis;
  diagnosis.storage_rate = Ratio(stats.fetched_samples, stats.storage_seconds);
  diagnosis.decode_rate = Ratio(stats.threads, ThreadSecondsPerSample(stats));
  diagnosis.upload_rate = Ratio(stats.decoded_samples, stats.upload_seconds);
  diagnosis.trainer_rate = Ratio(stats.samples, stats.seconds - stats.wait_seconds);

  if (stats.fetched_samples == 0 && stats.storage_seconds > stats.seconds / 2) {
    diagnosis.bottleneck = Stage::kStorage;
    diagnosis.summary =
        absl::StrFormat("limited by storage: it has given no sample in %s; check the disk, mount or server",
                        FormatDuration(stats.storage_seconds));
    return diagnosis;
  }
  double slowest = INFINITY;
  for (const auto& [stage, rate] : {std::pair(Stage::kStorage, diagnosis.storage_rate),
                                    {Stage::kDecode, diagnosis.decode_rate},
                                    {Stage::kUpload, diagnosis.upload_rate},
                                    {Stage::kTrainer, diagnosis.trainer_rate}}) {
    if (rate == 0 || rate >= slowest) continue;
    slowest = rate;
    diagnosis.bottleneck = stage;
  }
  diagnosis.summary =
      std::isinf(slowest)
          ? "nothing has been read yet"
          : absl::StrFormat("limited by %s: %s", StageName(diagnosis.bottleneck), Explain(diagnosis, stats));
  return diagnosis;
}

}  // namespace shardread
