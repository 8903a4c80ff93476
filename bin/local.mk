noinst_LTLIBRARIES += bin/common/libcommon.la
bin_common_libcommon_la_SOURCES = \
	bin/common/cli.c bin/common/cli.h \
	bin/common/quantity.c \
	bin/common/table.c bin/common/table.h
bin_common_libcommon_la_CPPFLAGS = $(AM_CPPFLAGS) $(SMARTCOLS_CFLAGS)
bin_common_libcommon_la_LIBADD = $(SMARTCOLS_LIBS)
