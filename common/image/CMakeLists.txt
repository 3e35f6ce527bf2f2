pkg_check_modules(jpeg IMPORTED_TARGET libjpeg>=2.1)
shardpack_require(jpeg DEBIAN libjpeg-dev CONDA libjpeg-turbo)
pkg_check_modules(png IMPORTED_TARGET libpng>=1.6.22)
shardpack_require(png DEBIAN libpng-dev CONDA libpng)
pkg_check_modules(webp IMPORTED_TARGET libwebpdemux libwebp)
shardpack_require(webp DEBIAN libwebp-dev CONDA libwebp-base)
# From 4.5, each open file has its own error handler.
pkg_check_modules(tiff IMPORTED_TARGET libtiff-4>=4.5)
shardpack_require(tiff DEBIAN libtiff-dev CONDA libtiff liblzma-devel)
find_package(GIF 5.1)
shardpack_require(GIF DEBIAN libgif-dev CONDA giflib)
find_package(ZLIB)
shardpack_require(ZLIB DEBIAN zlib1g-dev CONDA zlib)

shardpack_library(image
  SOURCES codec.cc encode.cc exif.cc mask.cc orient.cc sniff.cc
          bmp_decoder.cc gif_decoder.cc png_decoder.cc png_mask.cc pnm_decoder.cc webp_decoder.cc
          jpeg_decoder.cc jpeg_errors.cc jpeg_markers.cc
          tiff_decoder.cc tiff_file.cc tiff_pixels.cc
          resize.cc resize_kernels.cc resize_weights.cc
  LINK shardpack_base PkgConfig::hwy PkgConfig::jpeg PkgConfig::png PkgConfig::webp PkgConfig::tiff GIF::GIF
       ZLIB::ZLIB)
add_subdirectory(seek)
