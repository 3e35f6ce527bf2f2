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

shardpack_library(codec
  LINK shardpack_image PkgConfig::jpeg PkgConfig::png PkgConfig::webp PkgConfig::tiff GIF::GIF ZLIB::ZLIB)
