shardpack_library(augment
  SOURCES affine.cc check_steps.cc fixed_size.cc rand_augment.cc sequence.cc
          canvas.cc kernels.cc levels.cc move.cc
          clip.cc erasing.cc mixup.cc
  LINK shardpack_image PkgConfig::hwy)
