// Counting the processors that this process may use.
#include "base/processors.h"

#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/launcher.h"
#include "base/util.h"

enum { PATH_BYTES = 4096 };

static int64_t processors_in_affinity(void) {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof allowed, &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return sysconf(_SC_NPROCESSORS_ONLN);
}

// Reads up to two numbers from a control group's file. What is missing, or "max", gives 0.
static void read_numbers(const char *root, const char *group, const char *name, int64_t *numbers) {
  char path[2 * PATH_BYTES], line[64] = "";
  snprintf(path, sizeof path, "%s%s/%s", root, group, name);
  FILE *file = fopen(path, "re");
  if (file) {
    if (!fgets(line, sizeof line, file)) line[0] = '\0';
    fclose(file);
  }
  char *rest;
  numbers[0] = strtoll(line, &rest, 10);
  numbers[1] = strtoll(rest, NULL, 10);
}

static int64_t quota_of_group(const char *group, int version) {
  int64_t numbers[3];
  if (version == 2) {
    read_numbers("/sys/fs/cgroup", group, "cpu.max", numbers);
  } else {
    read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_quota_us", numbers);
    read_numbers("/sys/fs/cgroup/cpu", group, "cpu.cfs_period_us", numbers + 1);
  }
  return numbers[0] > 0 && numbers[1] > 0 ? wf_ceil_div(numbers[0], numbers[1]) : INT_MAX;
}

// A group is bound by its ancestors too. Shortens `group` as it climbs.
static int64_t tightest_quota(char *group, int version) {
  int64_t quota = quota_of_group(group, version);
  for (char *slash; (slash = strrchr(group, '/'));) {
    *slash = '\0';
    quota = wf_min64(quota, quota_of_group(group, version));
  }
  return quota;
}

// Each line of /proc/self/cgroup is "id:controllers:path"; version 2 names no controllers.
static int64_t processors_in_quota(void) {
  int64_t quota = INT_MAX;
  FILE *file = fopen("/proc/self/cgroup", "re");
  if (!file) return quota;
  for (char line[PATH_BYTES]; fgets(line, sizeof line, file);) {
    char *rest = line;
    strsep(&rest, ":");
    char *controllers = strsep(&rest, ":"), *group = strsep(&rest, "\n");
    if (!group) continue;
    if (!*controllers) quota = wf_min64(quota, tightest_quota(group, 2));
    for (const char *name; (name = strsep(&controllers, ","));) {
      if (strcmp(name, "cpu") == 0) quota = wf_min64(quota, tightest_quota(group, 1));
    }
  }
  fclose(file);
  return quota;
}

// The processes that a launcher starts on one machine share it.
int wf_usable_processors(void) {
  int64_t all = wf_min64(sysconf(_SC_NPROCESSORS_ONLN), processors_in_quota());
  return (int)wf_max64(1, wf_min64(processors_in_affinity(), all / wf_local_process_count()));
}

// Under a hypervisor, asking takes tens of microseconds.
int64_t wf_core_cache_bytes(void) {
  static _Atomic int64_t bytes = -1;
#ifdef _SC_LEVEL2_CACHE_SIZE
  if (bytes < 0) bytes = wf_max64(sysconf(_SC_LEVEL2_CACHE_SIZE), 0);
#endif
  return wf_max64(bytes, 0);
}

int wf_requested_threads(void) {
  const char *text = getenv("WEFT_THREADS");
  if (!text || !*text) return 0;
  char *rest;
  long count = strtol(text, &rest, 10);
  return *rest || count < 1 || count > WF_MAX_THREADS ? -1 : (int)count;
}

int64_t wf_uncacheable_bytes(void) {
  // A server's last cache is far larger than the share of it that one process can count on.
  enum { LEAST = 8 << 20, MOST = 32 << 20 };
  static _Atomic int64_t known;  // asking costs microseconds in a virtual machine
  if (known) return known;
  long bytes = 0;
#ifdef _SC_LEVEL3_CACHE_SIZE
  bytes = sysconf(_SC_LEVEL3_CACHE_SIZE);
#endif
  known = bytes <= 0 ? MOST : wf_min64(wf_max64(bytes, LEAST), MOST);
  return known;
}

int64_t wf_scratch_stride(int64_t bytes) {
  enum { ALIGNMENT = 256, GAP = 16384 };
  return bytes == 0 ? 0 : wf_round_up(bytes, ALIGNMENT) + GAP;
}
