/* Which processes have each file open. */
#include "shm/lock/file_users.h"

#include "shm/base/liveness.h"

void file_use_set(struct segment *seg, uint32_t file, enum file_use use, uint32_t process, bool on)
{
	_Atomic uint64_t *word = &file_users(seg, file, use)[process / 64];
	uint64_t bit = UINT64_C(1) << process % 64;

	if (on)
		atomic_fetch_or(word, bit);
	else if (PEEK(*word) & bit)
		atomic_fetch_and(word, ~bit);
}

static int find_live_user(struct segment *seg, uint32_t file, enum file_use use, bool others_only)
{
	const _Atomic uint64_t *users = file_users(seg, file, use);
	uint32_t own = own_process(seg);

	if (!others_only && atomic_load(&users[own / 64]) >> own % 64 & 1)
		return 1;
	for (uint32_t word = 0; word <= process_top(seg) / 64; word++)
		for (uint64_t bits = atomic_load(&users[word]); bits; bits &= bits - 1) {
			uint32_t process = word * 64 + (uint32_t)__builtin_ctzll(bits);

			if (others_only &&
			    (process == own ||
			     atomic_load(&seg->processes[process]) & PROCESS_EXITING))
				continue;
			int lives = process_lives(seg, process);

			/* The record may have gone to a new process since the bit was read. */
			if (lives < 0 || (lives && atomic_load(&users[word]) >> process % 64 & 1))
				return lives;
		}
	return 0;
}

int file_is_used(struct segment *seg, uint32_t file, enum file_use use)
{
	return find_live_user(seg, file, use, false);
}

int file_is_used_by_others(struct segment *seg, uint32_t file, enum file_use use)
{
	return find_live_user(seg, file, use, true);
}

bool file_may_have_handles(const struct segment *seg, uint32_t file)
{
	for (uint32_t word = 0; word <= process_top(seg) / 64; word++)
		if (atomic_load(&file_users(seg, file, USE_HANDLE)[word]))
			return true;
	return false;
}
