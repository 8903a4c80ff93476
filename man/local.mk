dist_man1_MANS = man/bgwriter.1 man/bufbench.1 man/bufctl.1 man/bufsuper.1

dist_man3_MANS = \
	man/bp_advise.3 \
	man/bp_attach.3 \
	man/bp_backup.3 \
	man/bp_check.3 \
	man/bp_clear_error.3 \
	man/bp_create.3 \
	man/bp_errmsg.3 \
	man/bp_events.3 \
	man/bp_files.3 \
	man/bp_get.3 \
	man/bp_open.3 \
	man/bp_pread.3 \
	man/bp_put.3 \
	man/bp_recover.3 \
	man/bp_refresh.3 \
	man/bp_resize.3 \
	man/bp_resize_tier.3 \
	man/bp_save.3 \
	man/bp_scan_open.3 \
	man/bp_settings.3 \
	man/bp_stats.3 \
	man/bp_sync.3 \
	man/bp_trace_open.3 \
	man/bp_truncate.3 \
	man/bp_unlink.3 \
	man/bp_write_after.3 \
	man/bp_writer_open.3

dist_man5_MANS = man/bufpool-formats.5

dist_man7_MANS = \
	man/bufpool.7 \
	man/bufpool-changes.7 \
	man/bufpool-internals.7 \
	man/bufpool-log.7 \
	man/bufpool-operating.7 \
	man/bufpool-python.7 \
	man/bufpool-speed.7 \
	man/bufpool-sqlite.7

exampledir = $(datadir)/doc/$(PACKAGE)
dist_example_DATA = man/btree.c man/btree.h man/counter.c man/counter.py man/kv.c \
	man/visits.py man/votes.py

# A page serves every function in its NAME section: the others become links to it.
for_each_man_link = for page in $(dist_man3_MANS); do \
	for name in $$(sed -n '/^\.Nd/q; s/^\.Nm \([a-z_]*\).*/\1/p' "$(srcdir)/$$page"); do \
		test "man/$$name.3" = "$$page" || echo "$$(basename "$$page") $$name.3"; \
	done; done | while read -r page link

install-data-hook:
	$(for_each_man_link); do \
		rm -f "$(DESTDIR)$(man3dir)/$$link" && \
		$(LN_S) "$$page" "$(DESTDIR)$(man3dir)/$$link" || exit; \
	done

uninstall-hook:
	$(for_each_man_link); do rm -f "$(DESTDIR)$(man3dir)/$$link"; done
