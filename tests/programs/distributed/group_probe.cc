// One rank of an MPI job that reads an epoch, with a collective at each step, and writes what happened
// to the file OUT/RANK. Its arguments are NAME=VALUE, so that a test can make one rank differ.
#include <shardread/mpi.h>
#include <shardread/reader.h>

#include <filesystem>
#include <fstream>
#include <map>

namespace {

std::map<std::string, std::string> arguments;

int Number(const std::string& name, int otherwise = 0) {
  return arguments.count(name) != 0 ? std::stoi(arguments[name]) : otherwise;
}

void ReadEpoch(int rank, std::ostream& out) {
  shardread::Options options;
  options.group =
      shardread::MpiGroup(Number("null") != 0 ? MPI_COMM_NULL : MPI_COMM_WORLD, Number("timeout", 100));
  options.seed = Number("seed");
  options.batch_size = Number("batch_size", 5);
  options.threads = 1;
  options.recipe = shardread::Recipe::Eval(Number("image_size", 8));
  options.shuffle = true;
  if (Number("world_size") != 0) {
    options.rank = Number("rank", rank);
    options.world_size = Number("world_size");
  }
  shardread::Reader reader(shardread::Dataset::Open(arguments["dataset"]), options);
  if (Number("stats_first") != 0) reader.GatherStats();

  int steps = 0, total = 0;
  std::string ids;
  for (const shardread::Batch& batch : reader.Epoch(Number("epoch"))) {
    int count = batch.size();
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    total += count;
    ++steps;
    for (const int64_t id : batch.ids()) ids += std::to_string(id) + " ";
  }
  const shardread::GroupStats stats = reader.GatherStats();
  out << "steps=" << steps << "\ntotal=" << total << "\nids=" << ids << "\nstraggler=" << stats.straggler
      << "\nstage=" << shardread::StageName(stats.diagnosis.bottleneck)
      << "\nsummary=" << stats.diagnosis.summary << "\nsamples=";
  for (const shardread::Stats& theirs : stats.ranks) out << theirs.samples << ' ';
}

}  // namespace

int main(int count, char** words) {  // NOLINT(bugprone-exception-escape)
  for (const std::string& word : std::vector<std::string>(words + 1, words + count)) {
    arguments[word.substr(0, word.find('='))] = word.substr(word.find('=') + 1);
  }
  int provided = 0, rank = 0, size = 0;
  MPI_Init_thread(&count, &words, MPI_THREAD_FUNNELED, &provided);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_size(MPI_COMM_WORLD, &size);
  const auto path_of = [](int number) { return arguments["out"] + "/" + std::to_string(number); };

  std::ostringstream out;
  bool must_abort = Number("absent") != 0;
  try {
    if (!must_abort) ReadEpoch(rank, out);
  } catch (const shardread::Error& error) {
    must_abort = error.code() == shardread::ErrorCode::kTimeout;
    out << "code=" << static_cast<int>(error.code()) << "\nerror=" << error.what();
  }
  std::ofstream(path_of(rank) + ".tmp") << out.str();
  std::filesystem::rename(path_of(rank) + ".tmp", path_of(rank));

  // Open MPI's mpirun may crash or hang if one rank aborts while another is in MPI_Finalize.
  if (must_abort) {
    for (int other = 0; other < size; ++other) {
      while (!std::filesystem::exists(path_of(other)))
        std::this_thread::sleep_for(std::chrono::milliseconds(20));
    }
    MPI_Abort(MPI_COMM_WORLD, 3);
  }
  MPI_Finalize();
}
