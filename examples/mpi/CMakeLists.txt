cmake_minimum_required(VERSION 3.21)
project(train_mpi LANGUAGES CXX)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()

find_package(shardread REQUIRED)
set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI REQUIRED)

add_executable(train_mpi train.cc)
target_include_directories(train_mpi PRIVATE ..)
target_compile_options(train_mpi PRIVATE -fopenmp-simd)
target_link_libraries(train_mpi PRIVATE shardread::shardread MPI::MPI_CXX)
