// Makes the Nth change to the disk go wrong, in a program started with this in LD_PRELOAD.
//
// FAULT_AT     N, from 1. Writes, syncs, renames and removals count.
// FAULT_PATH   Only changes to paths that hold this text count.
// FAULT_KIND   kill: the process dies, halfway through a write. once: the call fails.
//              full: it and every later write, sync and rename fail. stop: the process stops until continued.
// FAULT_FREE   The free bytes that every disk reports.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>
#include <unistd.h>

#define REAL(name) ((__typeof__(&name))dlsym(RTLD_NEXT, #name))

static atomic_long changes;

static bool KindIs(const char* kind) {
  return getenv("FAULT_KIND") && strcmp(getenv("FAULT_KIND"), kind) == 0;
}

static bool IsDue(const char* call, const char* path) {
  const char *at = getenv("FAULT_AT"), *only = getenv("FAULT_PATH");
  if (!at || (only && !strstr(path, only))) return false;
  const long past = ++changes - atol(at);
  if (past == 0) fprintf(stderr, "fault: %s %s\n", call, path);
  return past == 0 || (past > 0 && KindIs("full") && strcmp(call, "remove") != 0);
}

static bool IsDueFor(const char* call, int fd) {
  char link[64], path[PATH_MAX] = "";
  snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
  return readlink(link, path, sizeof(path) - 1) > 0 && IsDue(call, path);
}

// Whether the call is to fail.
static bool Strike(int error) {
  if (KindIs("kill")) raise(SIGKILL);
  if (KindIs("stop")) return raise(SIGSTOP) != 0;
  errno = error;
  return true;
}

ssize_t pwrite(int fd, const void* bytes, size_t size, off_t offset) {
  if (IsDueFor("write", fd)) {
    REAL(pwrite)(fd, bytes, size / 2, offset);
    if (Strike(ENOSPC)) return -1;
  }
  return REAL(pwrite)(fd, bytes, size, offset);
}

int fsync(int fd) {
  // No test cuts the power, so none waits for the disk.
  return IsDueFor("sync", fd) && Strike(ENOSPC) ? -1 : 0;
}

int rename(const char* from, const char* to) {
  return IsDue("rename", to) && Strike(ENOSPC) ? -1 : REAL(rename)(from, to);
}

int unlink(const char* path) {
  return access(path, F_OK) == 0 && IsDue("remove", path) && Strike(EIO) ? -1 : REAL(unlink)(path);
}

int unlinkat(int folder, const char* name, int flags) {
  return IsDue("remove", name) && Strike(EIO) ? -1 : REAL(unlinkat)(folder, name, flags);
}

int statvfs(const char* path, struct statvfs* facts) {
  const int result = REAL(statvfs)(path, facts);
  if (result == 0 && getenv("FAULT_FREE")) facts->f_bavail = atoll(getenv("FAULT_FREE")) / facts->f_frsize;
  return result;
}
