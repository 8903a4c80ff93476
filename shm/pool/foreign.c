/* Looking into another pool's segment without mapping it. */
#include "shm/pool/foreign.h"

#include "shm/lock/filetable.h"

#include <unistd.h>

bool foreign_has_open(int fd, const struct file_identity *identity)
{
	struct preamble preamble;
	uint32_t top;

	if (pread(fd, &preamble, sizeof(preamble), 0) != sizeof(preamble) ||
	    preamble.format != SEGMENT_FORMAT || !geometry_is_valid(&preamble.geometry) ||
	    pread(fd, &top, sizeof(top), offsetof(struct header, file_top)) != sizeof(top))
		return false;
	for (uint32_t file = 1; file <= least(top, preamble.geometry.max_files); file++) {
		struct file_entry entry;
		struct file_identity known;

		if (pread(fd, &entry, sizeof(entry),
			  (off_t)(segment_offset(&preamble.geometry, PART_FILES) +
				  file * sizeof(entry))) != sizeof(entry))
			return false;
		if (!file_identity(&entry, &known) || !identity_equal(&known, identity))
			continue;
		if ((entry.opener && liveness_test_fd(fd, LIVENESS_SLOTS + entry.opener, 1) > 0) ||
		    liveness_test_fd(fd, file_liveness_byte(file), 1) > 0)
			return true;
	}
	return false;
}
