// One file holds the reader's state (a line) and then the weights, so the two can never be out of step.
#pragma once

#include <fcntl.h>
#include <shardread/reader.h>
#include <unistd.h>

#include <cerrno>
#include <cstdio>
#include <filesystem>
#include <fstream>
#include <string>
#include <system_error>

namespace example {

inline void SyncToDisk(const std::filesystem::path& path) {
  const int file = open(path.c_str(), O_RDONLY);
  const int error = file >= 0 && fsync(file) == 0 ? 0 : errno;
  if (file >= 0) close(file);
  if (error != 0) throw std::system_error(error, std::generic_category(), "cannot sync " + path.string());
}

// The state is the same on every rank, so one rank saves. A kill leaves the old checkpoint or the new.
inline void SaveCheckpoint(const std::string& path, const shardread::Reader& reader, const float* weights,
                           size_t count) {
  const std::string temporary = path + ".tmp";
  std::ofstream file(temporary, std::ios::binary);
  file << reader.SaveState() << '\n';
  file.write(reinterpret_cast<const char*>(weights), count * sizeof(float));
  file.close();
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot write " + temporary);
  SyncToDisk(temporary);
  std::filesystem::rename(temporary, path);
  SyncToDisk(std::filesystem::absolute(path).parent_path());
}

// Every rank loads, on any world size and batch size. Does nothing if there is no checkpoint yet.
inline void LoadCheckpoint(const std::string& path, shardread::Reader& reader, float* weights, size_t count) {
  if (!std::filesystem::exists(path)) return;
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::system_error(errno, std::generic_category(), "cannot read " + path);
  std::string state;
  std::getline(file, state);
  file.read(reinterpret_cast<char*>(weights), count * sizeof(float));
  if (!file || file.peek() != EOF) {
    throw std::runtime_error(path +
                             " is no checkpoint of this model; check --image-size, or name a new file");
  }
  try {
    reader.LoadState(state);
  } catch (const shardread::Error& error) {
    throw shardread::Error(error.code(), path + ": " + error.what());
  }
}

}  // namespace example
