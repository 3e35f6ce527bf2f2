shardpack_library(recipe LINK shardpack_image)
