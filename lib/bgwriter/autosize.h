/* Resizing the pool as the advice says. */
#ifndef LIB_BGWRITER_AUTOSIZE_H
#define LIB_BGWRITER_AUTOSIZE_H

#include "lib/base/session.h"
#include "lib/bgwriter/adviser.h"

/* Follows the advice within the bounds of the settings, if there are any. */
int adviser_autosize(struct adviser *adviser, struct session *session);

#endif
