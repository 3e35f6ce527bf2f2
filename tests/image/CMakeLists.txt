shardpack_test(image SOURCES codec_test.cc geometry_test.cc pictures.cc LINK shardpack_image)
