/* Error messages that name a file, a page or the thread that is in the way. */
#ifndef LIB_BASE_DESCRIBE_H
#define LIB_BASE_DESCRIBE_H

#include "lib/base/session.h"

/*
 * Sets the message for an error of wait_for(), naming the process that was in the way. Any other
 * error gets its errno's text. The path of `file`, unless that is 0, follows `what`.
 */
void error_set_wait(const struct session *session, int err, const char *what, uint32_t file);
/* Calls error_set_wait() for a wait on the page with this tag. */
void error_set_page(const struct session *session, int err, uint64_t tag);
/* Each fail_ macro in this file sets the message and yields `err`. */
#define fail_wait(session, err, what, file) (error_set_wait(session, err, what, file), (err))
#define fail_page(session, err, tag) (error_set_page(session, err, tag), (err))

/* Sets the message to "`what` PATH: the errno's text". */
void error_set_file(const struct segment *seg, int err, const char *what, uint32_t file);
#define fail_file(seg, err, what, file) (error_set_file(seg, err, what, file), (err))

/* Sets a message that says why the file could not be reached or written. */
void error_set_io(const struct segment *seg, int err, const char *what, uint32_t file);
#define fail_io(seg, err, what, file) (error_set_io(seg, err, what, file), (err))

/* Sets the message for a page that lies past the end of the file, and returns -ENXIO. */
int fail_past_end(const bp_file *file, uint64_t number);

#endif
