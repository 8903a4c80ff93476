ACLOCAL_AMFLAGS = -I .aux
# So that the count of tests is the last line of `make check`.
AM_MAKEFLAGS = --no-print-directory

WARNINGS = -Wall -Wextra -Wpedantic -Wshadow -Wstrict-prototypes -Wmissing-prototypes \
	-Wformat=2 -Wundef -Wvla -Wwrite-strings -Wpointer-arith $(WERROR)
AM_CPPFLAGS = -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -I$(top_srcdir) -I$(top_srcdir)/lib/include
AM_CFLAGS = -std=gnu11 -pthread $(WARNINGS)

bin_PROGRAMS =
dist_bin_SCRIPTS =
check_PROGRAMS =
noinst_LTLIBRARIES =
EXTRA_DIST = bin/quickstart
CLEANFILES =

include lib/local.mk
include lib/python/local.mk
include lib/sqlite/local.mk
include bin/local.mk
include bin/bufbench/local.mk
include man/local.mk
include man/unit.mk
include tests/local.mk

# The hook runs after the files are gone. A folder that still holds something stays.
.PHONY: uninstall-own-folders
uninstall-hook: uninstall-own-folders
uninstall-own-folders:
	for folder in "$(pkglibexecdir)" "$(pkglibdir)" "$(exampledir)"; do \
		test ! -d "$(DESTDIR)$$folder" || test -h "$(DESTDIR)$$folder" || \
			rmdir --ignore-fail-on-non-empty "$(DESTDIR)$$folder" || exit; \
	done
