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
pkg_check_modules(isal IMPORTED_TARGET libisal>=2.30)
shardpack_require(isal DEBIAN libisal-dev CONDA isa-l)

shardpack_library(codec
  LINK shardpack_image PkgConfig::jpeg PkgConfig::png PkgConfig::isal PkgConfig::webp PkgConfig::tiff GIF::GIF
       ZLIB::ZLIB)

option(SHARDPACK_AVIF "Decode AVIF when libavif is found" ON)
if(SHARDPACK_AVIF)
  pkg_check_modules(avif IMPORTED_TARGET libavif>=0.11)
endif()
if(SHARDPACK_AVIF AND avif_FOUND)
  target_link_libraries(shardpack_codec PUBLIC PkgConfig::avif)
  target_compile_definitions(shardpack_codec PRIVATE SHARDPACK_HAVE_AVIF)
endif()
