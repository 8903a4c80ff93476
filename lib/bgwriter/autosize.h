/* Resizing the pool as the advice says. */
#ifndef LIB_BGWRITER_AUTOSIZE_H
#define LIB_BGWRITER_AUTOSIZE_H

#include "lib/base/session.h"
#include "lib/bgwriter/adviser.h"

/*
 * Resizes the pool, between autosize_min and autosize_max, once the advice has pointed the same way
 * for autosize_delay. It does nothing while autosize_max is unset.
 */
int autosize_step(struct adviser *adviser, struct session *session);

#endif
