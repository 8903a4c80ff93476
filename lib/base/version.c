/* The release's version. */
#include "bufpool.h"

const char *bp_version(void)
{
	return PACKAGE_VERSION;
}
