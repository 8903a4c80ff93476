/* What another program does to a trial's files between the victim's death and the next open. */
#ifndef TESTS_OUTSIDER_H
#define TESTS_OUTSIDER_H

/* None of these may lose a put, and only a touch may make a file doubtful. */
enum meddling {
	MEDDLE_NOTHING,
	MEDDLE_CHMOD,
	MEDDLE_LINK,
	MEDDLE_RENAME,
	MEDDLE_TOUCH,
	MEDDLING_COUNT
};

void outsider_meddle(enum meddling meddling);
/* Overwrites each file with an older backup of the same length, as `cp -p` does. */
void outsider_restore(unsigned version);

#endif
