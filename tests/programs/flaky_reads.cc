// Preloaded into the command, this fails the first FLAKY_COUNT reads of a shard with errno FLAKY_ERRNO.
#include <dlfcn.h>
#include <unistd.h>

#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

extern "C" ssize_t pread(int fd, void* out, size_t size, off_t offset) {
  static const auto real = reinterpret_cast<decltype(&pread)>(dlsym(RTLD_NEXT, "pread"));
  static std::atomic<int> left = std::atoi(std::getenv("FLAKY_COUNT"));
  std::error_code ignored;
  if (std::filesystem::read_symlink("/proc/self/fd/" + std::to_string(fd), ignored).extension() == ".zst" &&
      left-- > 0) {
    errno = std::atoi(std::getenv("FLAKY_ERRNO"));
    return -1;
  }
  return real(fd, out, size, offset);
}
