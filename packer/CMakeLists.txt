add_subdirectory(source)
add_subdirectory(tar)
shardpack_library(packer
  SOURCES append.cc checkpoints.cc class_skew.cc chunk_stream.cc chunking.cc output_files.cc pack.cc parts.cc
          seek_point_writer.cc selection.cc shard_writer.cc split_labels.cc split_packer.cc staged_pack.cc
          adopt/adopt.cc adopt/class_names.cc adopt/tar_indexer.cc adopt/tar_samples.cc
          output/journal.cc output/old_output.cc output/publish.cc output/records.cc output/workspace.cc
          writer/field_checker.cc writer/given_labels.cc writer/sample_writer.cc
  LINK shardpack_dataset shardpack_source absl::cleanup)
shardpack_give_version(pack.cc)
