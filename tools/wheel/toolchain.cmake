# Compiles with the conda environment that build.sh made, and finds libraries only there.
set(toolchain $ENV{SHARDPACK_TOOLCHAIN})
set(CMAKE_C_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-gcc)
set(CMAKE_CXX_COMPILER ${toolchain}/bin/x86_64-conda-linux-gnu-g++)
set(CMAKE_CUDA_COMPILER ${toolchain}/bin/nvcc)
set(CMAKE_CUDA_HOST_COMPILER ${CMAKE_CXX_COMPILER})
set(CMAKE_CXX_COMPILER_LAUNCHER ccache)
set(CMAKE_CUDA_COMPILER_LAUNCHER ccache)
# V100, T4, A100, H100, B200 and RTX 50; the driver compiles the last entry for newer cards.
set(CMAKE_CUDA_ARCHITECTURES 70-real 75-real 80-real 90-real 100-real 120)

set(CMAKE_PREFIX_PATH ${toolchain} ${toolchain}/targets/x86_64-linux)
set(CMAKE_IGNORE_PREFIX_PATH / /usr /usr/local)
set(CMAKE_DISABLE_FIND_PACKAGE_NCCL ON)

# The host's libstdc++ may be too old for C++20. Ours is hidden, so that other libraries keep to the host's.
set(link "-static-libstdc++ -Wl,--exclude-libs,ALL,--as-needed,--gc-sections -L${toolchain}/lib")
set(CMAKE_EXE_LINKER_FLAGS_INIT "${link} -Wl,-rpath-link,${toolchain}/lib")
set(CMAKE_MODULE_LINKER_FLAGS_INIT "${link}")
# The shared libarchive loads libxml2 and ICU, for formats that we do not read.
set(LibArchive_LIBRARY ${toolchain}/lib/libarchive.a CACHE FILEPATH "")
set(pkgcfg_lib_xxhash_xxhash ${toolchain}/lib/libxxhash.a CACHE FILEPATH "")
# The static libgcc comes before the shared one, whose newer arithmetic old systems lack.
set(CMAKE_CXX_STANDARD_LIBRARIES "-l:libbz2.a -lcrypto -llzma -lzstd -lz -lgcc")
