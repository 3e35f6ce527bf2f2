#include "tests/support/files.h"

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <sstream>
#include <stdexcept>

namespace shardpack::testing {

namespace fs = std::filesystem;

TempDir::TempDir() : path_(fs::temp_directory_path() / "shardpack-test-XXXXXX") {
  if (mkdtemp(path_.data()) == nullptr) throw std::runtime_error("cannot make " + path_);
}

TempDir::~TempDir() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

std::string Slurp(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) throw std::runtime_error("cannot read " + path);
  std::ostringstream bytes;
  bytes << file.rdbuf();
  return std::move(bytes).str();
}

void Spit(const std::string& path, std::string_view bytes) {
  fs::create_directories(fs::path(path).parent_path());
  std::ofstream file(path, std::ios::binary | std::ios::trunc);
  if (!file.write(bytes.data(), bytes.size()).flush()) throw std::runtime_error("cannot write " + path);
}

std::string RealDataDir() {
  const char* folder = std::getenv("SHARDPACK_TEST_DATA");
  return folder != nullptr && fs::is_directory(folder) ? folder : "";
}

int ExhaustiveStride() {
  const char* stride = std::getenv("SHARDPACK_TEST_STRIDE");
  return stride != nullptr ? std::stoi(stride) : 1;
}

}  // namespace shardpack::testing
