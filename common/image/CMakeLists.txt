pkg_check_modules(jpeg REQUIRED IMPORTED_TARGET libjpeg>=2.1)
pkg_check_modules(png REQUIRED IMPORTED_TARGET libpng>=1.6.22)
pkg_check_modules(webp REQUIRED IMPORTED_TARGET libwebpdemux libwebp)
# From 4.5, each open file has its own error handler.
pkg_check_modules(tiff REQUIRED IMPORTED_TARGET libtiff-4>=4.5)
find_package(GIF 5.1 REQUIRED)
find_package(ZLIB REQUIRED)

shardpack_library(image
  SOURCES codec.cc encode.cc exif.cc orient.cc sniff.cc
          bmp_decoder.cc gif_decoder.cc png_decoder.cc png_mask.cc pnm_decoder.cc webp_decoder.cc
          jpeg_decoder.cc jpeg_errors.cc jpeg_markers.cc
          tiff_decoder.cc tiff_file.cc tiff_pixels.cc
          resize.cc resize_kernels.cc resize_weights.cc
  LINK shardpack_base PkgConfig::hwy PkgConfig::jpeg PkgConfig::png PkgConfig::webp PkgConfig::tiff GIF::GIF
       ZLIB::ZLIB)
add_subdirectory(seek)
