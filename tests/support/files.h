#pragma once

#include <string>
#include <string_view>

namespace shardpack::testing {

// A fresh folder, removed with its contents at the end of the scope.
class TempDir {
 public:
  TempDir();
  ~TempDir();
  TempDir(const TempDir&) = delete;
  TempDir& operator=(const TempDir&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(std::string_view name) const { return path_ + "/" + std::string(name); }

 private:
  std::string path_;
};

// Both throw on failure. Writing makes missing folders.
std::string Slurp(const std::string& path);
void Spit(const std::string& path, std::string_view bytes);

// The optional folder of real images ($SHARDPACK_TEST_DATA), or "" when there is none.
std::string RealDataDir();

// To save time, the exhaustive tests try only every this many cases: SHARDPACK_TEST_STRIDE, or else 1.
int ExhaustiveStride();

}  // namespace shardpack::testing
