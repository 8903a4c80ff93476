dist_man1_MANS =

dist_man3_MANS =

dist_man7_MANS =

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
