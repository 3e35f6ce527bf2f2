shardpack_test(image SOURCES codec_test.cc geometry_test.cc pictures.cc seek_test.cc LINK shardpack_codec)
