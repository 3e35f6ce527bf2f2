#pragma once

#include <mpi.h>

#include <cstdio>
#include <exception>

#include "common/job.h"

namespace example {

// Runs `train` on every rank. A failure of one ends them all, rather than leave them waiting for it.
inline int MpiMain(int count, char** arguments, void (*train)(const Job&)) {
  const std::optional<Job> job = Job::Parse(count, arguments);
  if (!job) return 2;
  int provided = 0;
  MPI_Init_thread(&count, &arguments, MPI_THREAD_FUNNELED,
                  &provided);  // The reader's threads never call MPI.
  try {
    train(*job);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "error: %s\n", error.what());
    MPI_Abort(MPI_COMM_WORLD, 1);
  }
  MPI_Finalize();
  return 0;
}

}  // namespace example
