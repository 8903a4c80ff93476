/* Error messages that name a file, a page or the thread that is in the way. */
#ifndef LIB_BASE_DESCRIBE_H
#define LIB_BASE_DESCRIBE_H

#include "lib/base/session.h"

/* Describe an error of wait_for(), naming whoever was in the way. Others get their own text. */
void error_set_wait(const struct session *session, int err, const char *what, uint32_t file);
void error_set_page(const struct session *session, int err, uint64_t tag);
#define fail_wait(session, err, what, file) (error_set_wait(session, err, what, file), (err))
#define fail_page(session, err, tag) (error_set_page(session, err, tag), (err))

/* "`what` PATH: the errno's text" */
void error_set_file(const struct segment *seg, int err, const char *what, uint32_t file);
#define fail_file(seg, err, what, file) (error_set_file(seg, err, what, file), (err))

/* Describes why the file could not be reached or written. */
void error_set_io(const struct segment *seg, int err, const char *what, uint32_t file);
#define fail_io(seg, err, what, file) (error_set_io(seg, err, what, file), (err))

/* Describes a page number that lies past the end, and returns -ENXIO. */
int fail_past_end(const bp_file *file, uint64_t number);

#endif
