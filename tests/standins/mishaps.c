// Preloaded, this moves the wall clock and fills the disk, as the file in MISHAPS says.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

static volatile long *state;  // seconds added to the clock, and whether the disk is full
static const char *disk;
static int (*real_clock)(clockid_t, struct timespec *);
static ssize_t (*real_write)(int, const void *, size_t);
static ssize_t (*real_pwrite)(int, const void *, size_t, off_t);

__attribute__((constructor)) static void start(void) {
    real_clock = dlsym(RTLD_NEXT, "clock_gettime");
    real_write = dlsym(RTLD_NEXT, "write");
    real_pwrite = dlsym(RTLD_NEXT, "pwrite64");
    disk = getenv("MISHAPS_DISK");
    int file = open(getenv("MISHAPS"), O_RDONLY);
    state = mmap(0, 2 * sizeof(long), PROT_READ, MAP_SHARED, file, 0);
    close(file);
}

static int is_full(int file) {
    if (!state) start();
    if (!state[1]) return 0;
    char link[40], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    if (readlink(link, path, sizeof path - 1) < 0 || strncmp(path, disk, strlen(disk))) return 0;
    return errno = ENOSPC;
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    if (!state) start();
    int failed = real_clock(clock, now);
    if (clock == CLOCK_REALTIME) now->tv_sec += state[0];
    return failed;
}

ssize_t write(int file, const void *bytes, size_t count) {
    return is_full(file) ? -1 : real_write(file, bytes, count);
}

ssize_t pwrite64(int file, const void *bytes, size_t count, off_t at) {
    return is_full(file) ? -1 : real_pwrite(file, bytes, count, at);
}
