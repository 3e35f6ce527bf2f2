shardpack_library(seek
  SOURCES baseline_jpeg.cc decoder_path.cc huffman.cc pixel_kernels.cc planes.cc recorder.cc seek_decoder.cc seek_points.cc
          segment_kernels.cc
  LINK shardpack_image)
