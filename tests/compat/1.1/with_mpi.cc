// Written against release 1.1, and never to be changed. Two ranks run it in this folder and print
// with_mpi.txt.
#include <shardread/mpi.h>
#include <shardread/reader.h>

#include <iostream>

namespace {

void Run() {
  shardread::Options options;
  options.batch_size = 3;
  options.order = 2;
  options.log = [](const std::string&) {};
  options.group = shardread::MpiGroup(MPI_COMM_WORLD);
  options.group = shardread::MpiGroup(MPI_COMM_WORLD, 120);
  const shardread::Dataset dataset = shardread::Dataset::Open("corrected");
  shardread::Reader reader(dataset, options);
  std::ostringstream out;
  for (const shardread::Batch& batch : reader.Epoch(0)) {
    for (const int64_t id : batch.ids()) out << id << ' ';
  }
  for (const shardread::Stats& stats : reader.GatherStats().ranks) out << '\n' << stats.samples;

  options.seed = reader.rank();
  try {
    shardread::Reader(dataset, options).Epoch(0);
  } catch (const shardread::Error& error) {
    out << "\nmismatch " << (error.code() == shardread::ErrorCode::kMismatch);
  }
  if (reader.rank() == 1) std::cout << options.group->size << " ranks\n" << out.str() << std::endl;
}

}  // namespace

int main(int argc, char** argv) {
  int level = 0;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &level);
  try {
    Run();
  } catch (const std::exception& error) {
    std::cerr << error.what() << '\n';
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
}
