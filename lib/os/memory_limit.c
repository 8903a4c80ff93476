/* Checking a pool's growth against the memory limits of /dev/shm, the machine and cgroups. */
#include "lib/os/memory_limit.h"

#include "lib/base/error.h"
#include "lib/os/shm_object.h"
#include "shm/base/fd.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/statvfs.h>

#define MIB (1024.0 * 1024.0)
#define UNKNOWN UINT64_MAX
/* This much, plus a 64th of each memory limit, is left for the pool's users. */
#define MARGIN (UINT64_C(8) << 20)

struct memory_limit {
	const char *what;
	uint64_t free_bytes;
	uint64_t total_bytes;
};

/* The two generations of cgroups name the same things differently. */
struct cgroup_files {
	const char *controller; /* The controller's field in /proc/self/cgroup. */
	const char *root;
	const char *limit;
	const char *usage;
	const char *cache[2]; /* Keys of memory.stat: what the kernel would reclaim. */
};

static const struct cgroup_files cgroup_kinds[] = {
	{"::",
	 "/sys/fs/cgroup",
	 "memory.max",
	 "memory.current",
	 {"active_file ", "inactive_file "}},
	{":memory:",
	 "/sys/fs/cgroup/memory",
	 "memory.limit_in_bytes",
	 "memory.usage_in_bytes",
	 {"total_active_file ", "total_inactive_file "}},
};

/* Returns the number after `key` at the start of a line of the file, or UNKNOWN. */
static uint64_t read_number(const char *folder, const char *name, const char *key)
{
	char line[PATH_MAX + 32];
	uint64_t number = UNKNOWN;

	(void)snprintf(line, sizeof(line), "%s/%s", folder, name);

	FILE *file = fd_fopen(line);

	while (file && fgets(line, sizeof(line), file))
		if (strncmp(line, key, strlen(key)) == 0) {
			char *end;
			uint64_t value = strtoull(line + strlen(key), &end, 10);

			number = end > line + strlen(key) ? value : UNKNOWN;
			break;
		}
	if (file)
		(void)fclose(file);
	return number;
}

/* Replaces `tightest` with the given limit if that has less free after its margin. */
static void tighten(struct memory_limit *tightest, const char *what, uint64_t free_bytes,
		    uint64_t total_bytes)
{
	uint64_t margin = MARGIN + total_bytes / 64;

	free_bytes = free_bytes > margin ? free_bytes - margin : 0;
	if (free_bytes < tightest->free_bytes)
		*tightest = (struct memory_limit){what, free_bytes, total_bytes};
}

static void apply_cgroup(struct memory_limit *tightest, const struct cgroup_files *files,
			 const char *folder)
{
	uint64_t limit = read_number(folder, files->limit, "");
	uint64_t used = limit > INT64_MAX / 2 ? UNKNOWN : read_number(folder, files->usage, "");

	if (used == UNKNOWN)
		return;
	for (int i = 0; i < 2; i++) {
		uint64_t cache = read_number(folder, "memory.stat", files->cache[i]);

		used -= cache == UNKNOWN ? 0 : least(cache, used);
	}
	tighten(tightest, "the cgroup's memory limit", limit - least(used, limit), limit);
}

/* Applies the limits of our cgroup and of each above it. A container may show only the topmost. */
static void apply_cgroups(struct memory_limit *tightest, const struct cgroup_files *files,
			  const char *path)
{
	char folder[PATH_MAX];
	size_t root = strlen(files->root);

	(void)snprintf(folder, sizeof(folder), "%s%.*s", files->root, (int)strcspn(path, "\n"),
		       path);
	for (char *slash = folder; slash; slash = strrchr(folder + root, '/')) {
		if (slash != folder)
			*slash = '\0';
		apply_cgroup(tightest, files, folder);
	}
}

static struct memory_limit tightest_memory_limit(void)
{
	struct memory_limit tightest = {.free_bytes = UNKNOWN};
	uint64_t available_kib = read_number("/proc", "meminfo", "MemAvailable:");
	uint64_t total_kib = read_number("/proc", "meminfo", "MemTotal:");
	FILE *file = fd_fopen("/proc/self/cgroup");
	char line[PATH_MAX];

	if (available_kib != UNKNOWN && total_kib != UNKNOWN)
		tighten(&tightest, "the machine's memory", available_kib * 1024, total_kib * 1024);
	while (file && fgets(line, sizeof(line), file))
		for (size_t i = 0; i < sizeof(cgroup_kinds) / sizeof(*cgroup_kinds); i++) {
			const char *rest = line + strspn(line, "0123456789");
			size_t length = strlen(cgroup_kinds[i].controller);

			if (strncmp(rest, cgroup_kinds[i].controller, length) == 0)
				apply_cgroups(&tightest, &cgroup_kinds[i], rest + length);
		}
	if (file)
		(void)fclose(file);
	return tightest;
}

static struct memory_limit shm_limit(void)
{
	struct statvfs fs;

	/* A tmpfs without a limit reports no blocks at all. */
	if (statvfs(OBJECT_DIRECTORY, &fs) < 0 || fs.f_blocks == 0)
		return (struct memory_limit){OBJECT_DIRECTORY, UNKNOWN, 0};
	return (struct memory_limit){OBJECT_DIRECTORY, (uint64_t)fs.f_bavail * fs.f_frsize,
				     (uint64_t)fs.f_blocks * fs.f_frsize};
}

static int fail_over_limit(int err, const struct memory_limit *tightest, const char *pool_name,
			   uint64_t new_bytes, uint64_t more_bytes)
{
	return fail(err,
		    "no room for pool %s of %.1f MiB: it needs %.1f MiB more, and %s has %.1f MiB "
		    "free of %.1f MiB; ask for less, or enlarge %s",
		    pool_name, (double)new_bytes / MIB, (double)more_bytes / MIB, tightest->what,
		    tightest->free_bytes == UNKNOWN ? 0 : (double)tightest->free_bytes / MIB,
		    (double)tightest->total_bytes / MIB, tightest->what);
}

int memory_limit_fail_full(const char *pool_name, uint64_t new_bytes, uint64_t more_bytes)
{
	struct memory_limit tightest = shm_limit();

	return fail_over_limit(-ENOSPC, &tightest, pool_name, new_bytes, more_bytes);
}

int memory_limit_check(const char *pool_name, uint64_t new_bytes, uint64_t more_bytes)
{
	if (more_bytes > shm_limit().free_bytes)
		return memory_limit_fail_full(pool_name, new_bytes, more_bytes);

	struct memory_limit tightest = tightest_memory_limit();

	return more_bytes > tightest.free_bytes
		       ? fail_over_limit(-ENOMEM, &tightest, pool_name, new_bytes, more_bytes)
		       : 0;
}
