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

add_library(mpi INTERFACE)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI)
if(MPI_FOUND)
  target_link_libraries(mpi INTERFACE MPI::MPI_CXX)
endif()

add_library(nccl INTERFACE)
target_link_libraries(nccl INTERFACE $<TARGET_NAME_IF_EXISTS:shardread::nccl>)

# As with a CPU-only libtorch; the example covers the CUDA side of the header.
add_library(torch INTERFACE)
target_compile_features(torch INTERFACE cxx_std_20)
target_compile_definitions(torch INTERFACE SHARDREAD_TORCH_CUDA=0)
target_include_directories(torch SYSTEM INTERFACE ${TORCH_FOLDER}/include)
target_link_libraries(torch INTERFACE ${TORCH_FOLDER}/lib/libtorch_cpu.so ${TORCH_FOLDER}/lib/libc10.so)

# Each test builds only its own program, once it has seen that the library is there.
function(add_program name source library)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE shardread::shardread ${library})
endfunction()

add_program(group_probe group_probe.cc mpi)
add_program(torch_check torch_check.cc torch)
foreach(library mpi nccl torch)
  add_program(with_${library}_1.1 ../../compat/1.1/with_${library}.cc ${library})
endforeach()
