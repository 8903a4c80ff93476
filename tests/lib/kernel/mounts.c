/* The private mounts and the thin disk that mounts.h declares. */
#include "tests/lib/kernel/mounts.h"

#include <fcntl.h>
#include <linux/fs.h>
#include <linux/loop.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/ioctl.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <unistd.h>

#define IMAGE_BYTES (32 << 20)
#define LOOP_TRIES 16

static bool skip(const char *reason)
{
	report_skip(reason);
	return false;
}

bool enter_private_mounts(void)
{
	if (geteuid() != 0)
		return skip("not root");
	if (unshare(CLONE_NEWNS) < 0 || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) < 0)
		return skip("no right to make a mount namespace");
	return true;
}

bool mount_new(const char *type, const char *folder, const char *options)
{
	char reason[64];

	if (!enter_private_mounts())
		return false;
	expect(mkdir(folder, 0755) == 0 || errno == EEXIST);
	(void)snprintf(reason, sizeof(reason), "cannot mount %s", type);
	return mount(type, folder, type, 0, options) == 0 || skip(reason);
}

bool mount_overlay(void)
{
	expect_ok(mkdir("upper", 0755));
	expect_ok(mkdir("work", 0755));
	return mount_new("overlay", "merged",
			 "lowerdir=lower,upperdir=upper,workdir=work,index=off");
}

/* Returns the device's fd, or -1. The device goes away with its last user. */
static int attach_loop(int image, uint32_t sector_bytes, char *path, size_t size)
{
	struct loop_config config = {.fd = (uint32_t)image,
				     .block_size = sector_bytes,
				     .info.lo_flags = LO_FLAGS_AUTOCLEAR};
	int control = open("/dev/loop-control", O_RDWR | O_CLOEXEC);
	int device = -1;

	if (control < 0)
		return -1;
	/* Another program may take a free device first. */
	for (int try = 0; try < LOOP_TRIES && device < 0; try++) {
		(void)snprintf(path, size, "/dev/loop%d", ioctl(control, LOOP_CTL_GET_FREE));
		device = open(path, O_RDWR | O_CLOEXEC);
		if (device >= 0 && ioctl(device, LOOP_CONFIGURE, &config) < 0) {
			expect_ok(close(device));
			device = -1;
		}
	}
	expect_ok(close(control));
	return device;
}

bool mount_image(uint32_t sector_bytes)
{
	char path[32];
	int image = open("disk/image", O_RDWR | O_CLOEXEC);
	int device = attach_loop(image, sector_bytes, path, sizeof(path));

	expect_ok(close(image));
	if (device < 0)
		return skip("no loop device with such sectors");
	expect(mkdir("fs", 0755) == 0 || errno == EEXIST);
	bool mounted = mount(path, "fs", "ext4", 0, "errors=continue") == 0;

	expect_ok(close(device));
	return mounted || skip("cannot mount ext4 with such blocks");
}

bool mount_ext4(uint64_t bytes)
{
	if (!mount_new("tmpfs", "disk", "size=64m") || !require_program("mkfs.ext4"))
		return false;
	make_file("disk/image", 0, ZEROS);
	expect_ok(truncate("disk/image", (off_t)bytes));
	/* NOLINTNEXTLINE */
	expect_ok(system("mkfs.ext4 -qF -b 4096 -N 64 -E lazy_itable_init=0,lazy_journal_init=0 "
			 "disk/image >/dev/null 2>&1"));
	return mount_image(PAGE);
}

bool mount_thin_disk(uint32_t sector_bytes)
{
	char text[160];

	if (!mount_new("tmpfs", "disk", "size=8m") || !require_program("mkfs.ext4"))
		return false;
	int image = open("disk/image", O_RDWR | O_CREAT | O_CLOEXEC, 0600);

	expect_ok(ftruncate(image, IMAGE_BYTES));
	/*
	 * Only data is to fail. A journal would stop the file system at its first failed write, and
	 * all inodes fit into a block that mkfs has written.
	 */
	(void)snprintf(
		text, sizeof(text),
		"mkfs.ext4 -qF -b %u -N 32 -I 128 -O ^has_journal -E lazy_itable_init=0,nodiscard "
		"disk/image >/dev/null 2>&1",
		sector_bytes);
	expect_ok(system(text)); /* NOLINT */
	expect_ok(close(image));
	return mount_image(sector_bytes);
}

bool mount_thin_overlay(uint64_t pages)
{
	if (!mount_thin_disk(PAGE))
		return false;
	expect_ok(mkdir("lower", 0755));
	make_file("lower/data", 0, ZEROS);
	expect_ok(truncate("lower/data", (off_t)(pages * PAGE)));
	expect_ok(mkdir("fs/upper", 0755));
	expect_ok(mkdir("fs/work", 0755));
	return mount_new("overlay", "merged", "lowerdir=lower,upperdir=fs/upper,workdir=fs/work");
}

static int open_device(char path[32])
{
	struct stat status;

	expect_ok(stat("fs", &status));
	(void)snprintf(path, 32, "/dev/loop%u", minor(status.st_dev));
	return open(path, O_RDONLY | O_CLOEXEC);
}

void remount_image(void)
{
	char path[32];
	/* This keeps the device, and so its number. */
	int device = open_device(path);

	expect_ok(umount("fs"));
	expect_ok(mount(path, "fs", "ext4", 0, "errors=continue"));
	expect_ok(close(device));
}

void remount_image_elsewhere(void)
{
	/* This keeps the old device, so that the image gets another. */
	int device = open_device((char[32]){0});

	expect_ok(umount("fs"));
	expect(mount_image(PAGE));
	expect_ok(close(device));
}

void make_thin_file(const char *path, uint64_t pages)
{
	int fd = open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0644);

	expect_ok(fallocate(fd, 0, 0, (off_t)(pages * PAGE)));
	expect_ok(syncfs(fd));
	expect_ok(close(fd));
}

void make_written_thin_file(const char *path, uint64_t pages)
{
	make_file(path, pages * PAGE, ZEROS);

	int fd = open(path, O_RDONLY | O_CLOEXEC);
	int image = open("disk/image", O_RDWR | O_CLOEXEC);

	expect_ok(syncfs(fd));
	for (int page = 0; page < (int)pages; page++) {
		int block = page;

		expect_ok(ioctl(fd, FIBMAP, &block));
		expect(block > 0);
		expect_ok(fallocate(image, FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE,
				    block * (off_t)PAGE, PAGE));
	}
	expect_ok(close(image));
	expect_ok(close(fd));
}

void fill_disk(void)
{
	static const char zeros[1 << 16];
	int fd = open("disk/filler", O_WRONLY | O_CREAT | O_CLOEXEC, 0600);

	while (write(fd, zeros, sizeof(zeros)) > 0)
		;
	expect_eq(errno, ENOSPC);
	expect_ok(close(fd));
}

void free_disk(void)
{
	expect_ok(unlink("disk/filler"));
}

void lose_writes(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	fill_disk();
	expect_eq(fsync(fd), -1);
	expect(errno == ENOSPC || errno == EIO);
	free_disk();
	expect_ok(close(fd));
}

void forget_cached(const char *path)
{
	int fd = open(path, O_RDONLY | O_CLOEXEC);

	expect_ok(posix_fadvise(fd, 0, 0, POSIX_FADV_DONTNEED));
	expect_ok(close(fd));
}

void expect_disk_error_at(struct site site, int result)
{
	expect_error_at(site, result, result == -EIO ? EIO : ENOSPC);
}
