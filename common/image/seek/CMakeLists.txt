shardpack_library(seek
  SOURCES baseline_jpeg.cc decoder_path.cc huffman.cc lane_choice.cc lanes.cc pixel_kernels.cc planes.cc recorder.cc
          scalar_lanes.cc seek_decoder.cc seek_points.cc vector_kernels.cc vector_lanes.cc
  LINK shardpack_image)
