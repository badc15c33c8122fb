// Preloaded into the daemon, it makes the folder $HUNG_DISK hang while a file "hang" is in it:
// creating a file there, or writing to one, blocks until "hang" is removed.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <limits.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

static void wait_for_disk(const char* path) {
  const char* disk = getenv("HUNG_DISK");
  if (strncmp(path, disk, strlen(disk)) != 0) return;
  char flag[PATH_MAX];
  snprintf(flag, sizeof(flag), "%s/hang", disk);
  while (access(flag, F_OK) == 0) usleep(10000);
}

int open(const char* path, int flags, ...) {
  int mode = 0;
  if (flags & O_CREAT) {
    va_list rest;
    va_start(rest, flags);
    mode = va_arg(rest, int);
    va_end(rest);
    wait_for_disk(path);
  }
  int (*next)(const char*, int, ...) = dlsym(RTLD_NEXT, "open");
  return next(path, flags, mode);
}

ssize_t pwrite(int file, const void* bytes, size_t size, off_t offset) {
  char link[64];
  char path[PATH_MAX] = "";
  snprintf(link, sizeof(link), "/proc/self/fd/%d", file);
  if (readlink(link, path, sizeof(path) - 1) > 0) wait_for_disk(path);
  ssize_t (*next)(int, const void*, size_t, off_t) = dlsym(RTLD_NEXT, "pwrite");
  return next(file, bytes, size, offset);
}
