#include "common/base/launcher.h"

#include <unistd.h>

#include <map>

#include "tests/support/test.h"

namespace shardpack::testing {
namespace {

using Variables = std::map<std::string, std::string>;

absl::StatusOr<Placement> Detect(const Variables& variables) {
  return DetectPlacement([&](const char* name) {
    return variables.contains(name) ? std::optional(variables.at(name)) : std::nullopt;
  });
}

std::string Describe(const Variables& variables) {
  const Placement place = Must(Detect(variables));
  return absl::StrFormat("%s %d/%d local %d/%d", place.launcher, place.rank, place.world_size,
                         place.local_rank.value_or(-1), place.local_size.value_or(-1));
}

TEST_CASE("the innermost launcher gives rank and size") {
  Variables variables = {{"SLURM_PROCID", "0"}, {"SLURM_NTASKS", "8"}};
  CHECK(Describe(variables) == " 0/1 local -1/-1");
  CHECK_CONTAINS(Must(Detect(variables)).warning, "use srun");
  variables = {{"SLURM_PROCID", "6"},  {"SLURM_NTASKS", "64"}, {"SLURM_STEP_NUM_TASKS", "9"},
               {"SLURM_LOCALID", "0"}, {"SLURM_NODEID", "3"},  {"SLURM_STEP_TASKS_PER_NODE", "2(x3),3"}};
  CHECK(Describe(variables) == "Slurm 6/9 local 0/3");
  variables.insert({{"PMI_RANK", "6"}, {"PMI_SIZE", "9"}});
  CHECK(Describe(variables) == "MPICH 6/9 local 0/3");
  variables.insert({{"OMPI_COMM_WORLD_RANK", "3"}, {"OMPI_COMM_WORLD_SIZE", "4"}});
  CHECK(Describe(variables) == "Open MPI 3/4 local -1/-1");
  variables.insert({{"RANK", "13"}, {"WORLD_SIZE", "16"}, {"LOCAL_RANK", "5"}, {"LOCAL_WORLD_SIZE", "8"}});
  CHECK(Describe(variables) == "torchrun 13/16 local 5/8");
  CHECK(Describe({{"PMI_ID", "1"}, {"PMI_SIZE", "2"}, {"MPI_LOCALRANKID", "1"}}) == "MPICH 1/2 local 1/-1");
}

TEST_CASE("DeepSpeed names the ranks of a machine in its own way") {
  CHECK(Describe({{"RANK", "9"}, {"WORLD_SIZE", "16"}, {"LOCAL_RANK", "1"}, {"LOCAL_SIZE", "8"}}) ==
        "torchrun 9/16 local 1/8");
}

TEST_CASE("what is started from an interactive Slurm shell is one rank, unless a launcher starts it") {
  Variables variables = {{"SLURM_PROCID", "0"}, {"SLURM_STEP_NUM_TASKS", "8"}, {"SLURM_PTY_PORT", "40073"}};
  CHECK(Describe(variables) == " 0/1 local -1/-1");
  CHECK_CONTAINS(Must(Detect(variables)).warning, "interactive Slurm shell");
  SECTION("with srun's variables for MPI") {
    variables.insert({{"PMI_RANK", "0"}, {"PMI_SIZE", "8"}});
    CHECK(Describe(variables) == " 0/1 local -1/-1");
  }
  SECTION("torchrun") {
    variables.insert({{"RANK", "0"}, {"WORLD_SIZE", "8"}});
    CHECK(Describe(variables) == "torchrun 0/8 local -1/-1");
  }
  SECTION("the task itself") {
    variables["SLURM_TASK_PID"] = std::to_string(getpid());
    CHECK(Describe(variables) == "Slurm 0/8 local -1/-1");
  }
  SECTION("another task") {
    variables["SLURM_PROCID"] = "1";
    CHECK(Describe(variables) == "Slurm 1/8 local -1/-1");
  }
}

TEST_CASE("half a pair, or a rank out of range, is an error") {
  CHECK_FAILS(Detect({{"WORLD_SIZE", "8"}, {"SLURM_PROCID", "1"}, {"SLURM_STEP_NUM_TASKS", "8"}}),
              "WORLD_SIZE is set but RANK is not");
  CHECK_FAILS(Detect({{"PMI_ID", "1"}}), "PMI_SIZE is not");
  CHECK_FAILS(Detect({{"RANK", "2"}, {"WORLD_SIZE", "2"}}), "RANK=2");
  CHECK_FAILS(Detect({{"RANK", "x"}, {"WORLD_SIZE", "2"}}), "RANK=x");
}

TEST_CASE("a rank's GPU is its local rank, unless it sees only one") {
  CHECK(Must(DefaultDevice({.rank = 13, .local_rank = 5}, 8)) == 5);
  CHECK(Must(DefaultDevice({.rank = 13, .local_rank = 5}, 1)) == 0);
  CHECK(Must(DefaultDevice({.rank = 13}, 4)) == 1);
  CHECK_FAILS(DefaultDevice({.rank = 5, .local_rank = 5}, 4), "only 4 are visible");
}

}  // namespace
}  // namespace shardpack::testing
