noinst_LTLIBRARIES += bin/common/libcommon.la
bin_common_libcommon_la_SOURCES = \
	bin/common/cli.c bin/common/cli.h \
	bin/common/clock.c bin/common/clock.h \
	bin/common/lz4_stream.c bin/common/lz4_stream.h \
	bin/common/name_lookup.c bin/common/name_lookup.h \
	bin/common/quantity.c \
	bin/common/stop.c bin/common/stop.h \
	bin/common/table.c bin/common/table.h
bin_common_libcommon_la_CPPFLAGS = $(AM_CPPFLAGS) $(SMARTCOLS_CFLAGS) $(LZ4_CFLAGS)
bin_common_libcommon_la_LIBADD = $(SMARTCOLS_LIBS) $(LZ4_LIBS)

bin_PROGRAMS += bin/bufctl/bufctl
bin_bufctl_bufctl_SOURCES = \
	bin/bufctl/advise.c \
	bin/bufctl/arguments.c \
	bin/bufctl/backup.c \
	bin/bufctl/bufctl.h \
	bin/bufctl/buffers.c \
	bin/bufctl/draft.c \
	bin/bufctl/draft.h \
	bin/bufctl/events.c \
	bin/bufctl/file_lookup.c \
	bin/bufctl/files.c bin/bufctl/files.h \
	bin/bufctl/fold.c bin/bufctl/fold.h \
	bin/bufctl/main.c \
	bin/bufctl/maintain.c \
	bin/bufctl/map.c \
	bin/bufctl/metrics.c \
	bin/bufctl/overview.c \
	bin/bufctl/pools.c \
	bin/bufctl/progress.c bin/bufctl/progress.h \
	bin/bufctl/rename.c \
	bin/bufctl/resize.c \
	bin/bufctl/settings.c \
	bin/bufctl/snapshot.c bin/bufctl/snapshot.h \
	bin/bufctl/stat.c \
	bin/bufctl/top.c \
	bin/bufctl/trace.c \
	bin/bufctl/transfer.c \
	bin/bufctl/warm.c \
	bin/bufctl/warnings.c \
	bin/bufctl/who.c
bin_bufctl_bufctl_CPPFLAGS = $(AM_CPPFLAGS) $(NCURSES_CFLAGS)
bin_bufctl_bufctl_LDADD = bin/common/libcommon.la lib/libbufpool.la $(NCURSES_LIBS)

completiondir = $(datadir)/bash-completion/completions
dist_completion_DATA = bin/bufctl/completion/bufctl

bin_PROGRAMS += bin/bgwriter/bgwriter
bin_bgwriter_bgwriter_SOURCES = bin/bgwriter/main.c
bin_bgwriter_bgwriter_LDADD = bin/common/libcommon.la lib/libbufpool.la

dist_bin_SCRIPTS += bin/bufsuper

# It has the script's name, which ps and pgrep then still show.
pkglibexec_PROGRAMS = bin/supervisor/bufsuper
bin_supervisor_bufsuper_SOURCES = \
	bin/supervisor/children.c bin/supervisor/children.h \
	bin/supervisor/log.c bin/supervisor/log.h \
	bin/supervisor/notify.c bin/supervisor/notify.h \
	bin/supervisor/process.c bin/supervisor/process.h \
	bin/supervisor/roster.c bin/supervisor/roster.h \
	bin/supervisor/signals.c bin/supervisor/signals.h \
	bin/supervisor/main.c
bin_supervisor_bufsuper_LDADD = bin/common/libcommon.la lib/libbufpool.la

# The installed script gets the way from its folder to the loop, so the installation can be moved.
install-exec-local: install-dist_binSCRIPTS
	way=$$(realpath -m --relative-to="$(DESTDIR)$(bindir)" "$(DESTDIR)$(pkglibexecdir)" | \
		sed 's/[&|]/\\&/g') && \
		sed -i "s|local libexec=[^ ]*|local libexec='$$way'|" "$(DESTDIR)$(bindir)/bufsuper"
