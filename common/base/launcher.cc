#include "common/base/launcher.h"

#include <unistd.h>

#include <filesystem>
#include <sstream>

#include "common/base/text.h"
#include "common/base/units.h"

namespace shardpack {
namespace {

struct Launcher {
  const char *name, *rank, *world_size, *local_rank, *local_size;
};

constexpr Launcher kLaunchers[] = {
    {"torchrun", "RANK", "WORLD_SIZE", "LOCAL_RANK", "LOCAL_WORLD_SIZE"},
    {"Open MPI", "OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"MPICH", "PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"MPICH", "PMI_ID", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    // SLURM_NTASKS is also set in a batch script, which is one process; only a step has this size.
    {"Slurm", "SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID", nullptr},
};

std::optional<int> Number(const Environment& environment, const char* name) {
  const std::optional<std::string> text = name != nullptr ? environment(name) : std::nullopt;
  const std::optional<int> number = text ? ParseInteger<int>(Trim(*text)) : std::nullopt;
  return number >= 0 ? number : std::nullopt;
}

// From a list such as "2(x3),1".
std::optional<int> SlurmTasksOnNode(const Environment& environment) {
  int node = Number(environment, "SLURM_NODEID").value_or(0);
  std::istringstream list(environment("SLURM_STEP_TASKS_PER_NODE").value_or(""));
  for (std::string entry; std::getline(list, entry, ',');) {
    const size_t times = entry.find("(x");
    node -= times == std::string::npos
                ? 1
                : ParseInteger<int>(entry.substr(times + 2, entry.size() - times - 3)).value_or(1);
    if (node < 0) return ParseInteger<int>(entry.substr(0, times));
  }
  return std::nullopt;
}

// Whether this was started from the shell of `srun --pty`. The tasks of a later srun in that shell inherit
// SLURM_PTY_PORT, but have no terminal.
bool IsInSlurmShell(const Environment& environment) {
  const int task = Number(environment, "SLURM_TASK_PID").value_or(0);
  if (!environment("SLURM_PTY_PORT") || task == getpid()) return false;
  std::error_code is_hidden;
  const std::string input = std::filesystem::read_symlink(absl::StrFormat("/proc/%d/fd/0", task), is_hidden);
  return is_hidden || input.starts_with("/dev/pts/");
}

absl::StatusOr<Placement> Read(const Launcher& launcher, const Environment& environment) {
  constexpr const char* kRemedy = "set both, unset both, or give the rank and world size as options";
  const std::optional<std::string> rank_text = environment(launcher.rank),
                                   size_text = environment(launcher.world_size);
  if (!rank_text || !size_text) {
    return InvalidArgument("%s is set but %s is not; %s", rank_text ? launcher.rank : launcher.world_size,
                           rank_text ? launcher.world_size : launcher.rank, kRemedy);
  }
  const std::optional<int> rank = Number(environment, launcher.rank),
                           size = Number(environment, launcher.world_size);
  if (!rank || !size || *rank >= *size) {
    return InvalidArgument("%s=%s and %s=%s do not name one of the ranks 0 to size - 1; %s", launcher.rank,
                           Printable(*rank_text), launcher.world_size, Printable(*size_text), kRemedy);
  }
  Placement placement{*rank, *size, Number(environment, launcher.local_rank),
                      Number(environment, launcher.local_size), launcher.name};
  if (!placement.local_size && placement.launcher == "torchrun")
    placement.local_size = Number(environment, "LOCAL_SIZE");  // DeepSpeed's name for it.
  // If this process is itself a task of a Slurm step, Slurm supplies the local values that are missing.
  if (Number(environment, "SLURM_PROCID") == rank && Number(environment, "SLURM_STEP_NUM_TASKS") == size) {
    // srun may set MPICH's rank and size too, but not its local rank.
    const bool is_from_srun =
        placement.launcher == "Slurm" || (placement.launcher == "MPICH" && !placement.local_rank);
    if (is_from_srun && rank == 0 && size > 1 && IsInSlurmShell(environment)) {
      return Placement{.warning = absl::StrFormat(
                           "this process was started from an interactive Slurm shell, so it is one rank and "
                           "reads all of the data; start it with srun to run %d ranks",
                           *size)};
    }
    if (!placement.local_rank) placement.local_rank = Number(environment, "SLURM_LOCALID");
    if (!placement.local_size) placement.local_size = SlurmTasksOnNode(environment);
  }
  return placement;
}

}  // namespace

absl::StatusOr<Placement> DetectPlacement(const Environment& environment) {
  for (const Launcher& launcher : kLaunchers) {
    const std::string_view rank = launcher.rank;
    const bool has_rank = environment(launcher.rank).has_value(),
               has_size = environment(launcher.world_size).has_value();
    const bool is_port_mode = rank == "PMI_RANK" && !has_rank && environment("PMI_ID");
    const bool is_outside_step = rank == "SLURM_PROCID" && !has_size;
    if ((has_rank || has_size) && !is_port_mode && !is_outside_step) return Read(launcher, environment);
  }
  Placement alone;
  if (const int tasks = Number(environment, "SLURM_NTASKS").value_or(1); tasks > 1) {
    alone.warning = absl::StrFormat(
        "SLURM_NTASKS is %d but this process is no Slurm step, so it reads all of the data; use srun to run "
        "%d ranks",
        tasks, tasks);
  }
  return alone;
}

absl::StatusOr<int> DefaultDevice(const Placement& placement, int visible) {
  // Launchers may show each rank only its own GPU.
  if (visible == 1) return 0;
  const int device = placement.local_rank.value_or(placement.rank % visible);
  if (device < visible) return device;
  return DeviceError(
      "local rank %d needs GPU %d but only %d are visible; start fewer ranks here, or set cuda_device",
      device, device, visible);
}

}  // namespace shardpack
