cmake_minimum_required(VERSION 3.21)
project(train_torch LANGUAGES CXX)

find_package(shardread REQUIRED)
find_package(Torch REQUIRED)

add_executable(train_torch train.cc)
target_compile_features(train_torch PRIVATE cxx_std_20)
target_include_directories(train_torch PRIVATE ..)
target_link_libraries(train_torch PRIVATE shardread::shardread ${TORCH_LIBRARIES})
# PyTorch's wheel needs its own NCCL, but the linker would first find an older one in the CUDA toolkit.
target_link_options(train_torch PRIVATE LINKER:-rpath-link,${TORCH_INSTALL_PREFIX}/../nvidia/nccl/lib)
