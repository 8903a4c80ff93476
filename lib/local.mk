include_HEADERS = lib/bufpool.h lib/bufpool-admin.h
pkgconfigdir = $(libdir)/pkgconfig
pkgconfig_DATA = lib/bufpool.pc
