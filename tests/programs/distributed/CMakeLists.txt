# Programs that the Python tests build against the installed package, as a user would.
cmake_minimum_required(VERSION 3.21)
project(distributed_tests LANGUAGES CXX)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
# Imported headers would otherwise be exempt from the warnings.
set(CMAKE_NO_SYSTEM_FROM_IMPORTED ON)
add_compile_options(-Wall -Wextra -Werror)

find_package(shardread REQUIRED)

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI)
if(MPI_FOUND)
  add_executable(group_probe group_probe.cc)
  target_link_libraries(group_probe PRIVATE shardread::shardread MPI::MPI_CXX)
endif()

if(TARGET shardread::nccl)
  add_executable(null_communicator null_communicator.cc)
  target_link_libraries(null_communicator PRIVATE shardread::nccl)
endif()

# As with a CPU-only libtorch; the example covers the CUDA side of the header.
if(TORCH_FOLDER)
  add_executable(torch_check torch_check.cc)
  target_compile_features(torch_check PRIVATE cxx_std_20)
  target_compile_definitions(torch_check PRIVATE SHARDREAD_TORCH_CUDA=0)
  target_include_directories(torch_check SYSTEM PRIVATE ${TORCH_FOLDER}/include)
  target_link_libraries(torch_check PRIVATE
    shardread::shardread ${TORCH_FOLDER}/lib/libtorch_cpu.so ${TORCH_FOLDER}/lib/libc10.so)
endif()
