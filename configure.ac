AC_PREREQ([2.69])
AC_INIT([bufpool], [1.1.0])
AC_CONFIG_SRCDIR([lib/include/bufpool.h])
AC_CONFIG_AUX_DIR([.aux])
AC_CONFIG_MACRO_DIRS([.aux])
AM_INIT_AUTOMAKE([1.14 foreign subdir-objects -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_PROG_CXX
AM_PROG_AR
AC_PROG_LN_S
LT_INIT([pic-only])

AC_CHECK_HEADER([xxhash.h], [], [AC_MSG_ERROR([xxhash.h is missing: install libxxhash-dev])])
PKG_CHECK_MODULES([LZ4], [liblz4])
PKG_CHECK_MODULES([URING], [liburing])
PKG_CHECK_MODULES([SMARTCOLS], [smartcols >= 2.35])
PKG_CHECK_MODULES([NCURSES], [ncursesw])
PKG_CHECK_MODULES([CHECK], [check], [have_check=yes], [have_check=no])
# The tests preload a shared object, and link programs with the installed one.
AM_CONDITIONAL([HAVE_CHECK], [test "$have_check" = yes && test "$enable_shared" != no])

AC_ARG_WITH([sqlite],
	[AS_HELP_STRING([--without-sqlite], [leave out the SQLite VFS (default: build it if possible)])])
have_sqlite=no
AS_IF([test "$with_sqlite" != no && test "$enable_shared" != no],
	[PKG_CHECK_MODULES([SQLITE], [sqlite3 >= 3.31], [have_sqlite=yes], [have_sqlite=no])])
AS_IF([test "$with_sqlite$have_sqlite" = yesno],
	[AC_MSG_ERROR([the SQLite VFS needs libsqlite3-dev and the shared library])])
AM_CONDITIONAL([HAVE_SQLITE], [test "$have_sqlite" = yes])

AC_ARG_VAR([PYTHON], [the Python whose headers and folders the module takes])
AC_ARG_WITH([python],
	[AS_HELP_STRING([--without-python], [leave out the Python module (default: build it if possible)])])
AC_CHECK_PROGS([PYTHON], [python3], [false])
have_python=no
AS_IF([test "$with_python" != no && test "$enable_shared" != no], [
	AC_MSG_CHECKING([for the headers of Python 3.11 or later])
	python_include=$("$PYTHON" -c 'import sys, sysconfig
if sys.version_info >= (3, 11) and not sysconfig.get_config_var("Py_GIL_DISABLED"):
    print(sysconfig.get_path("include"))' 2>/dev/null)
	test -f "$python_include/Python.h" && have_python=yes
	AC_MSG_RESULT([$have_python])])
AS_IF([test "$with_python$have_python" = yesno],
	[AC_MSG_ERROR([the Python module needs python3-dev 3.11 or later, and the shared library])])
AM_CONDITIONAL([HAVE_PYTHON], [test "$have_python" = yes])
# Debian's Python looks under /usr/local, but in a folder of another name than the usual one.
# With -S, an active virtual environment does not hide that folder.
AS_IF([test "$have_python" = yes], [
	python_prefix=$exec_prefix
	test "$python_prefix" = NONE && python_prefix=$prefix
	test "$python_prefix" = NONE && python_prefix=$ac_default_prefix
	python_site=$("$PYTHON" -S -c 'import site, sys
lib = sys.argv.pop().rstrip("/") + "/lib/"
own = (folder.removeprefix(lib) for folder in site.getsitepackages() if folder.startswith(lib))
print(next(own, "python{}.{}/site-packages".format(*sys.version_info)))' "$python_prefix")])
AC_SUBST([PYTHON_CFLAGS], ["-isystem $python_include"])
AC_SUBST([pysitedir], ['${exec_prefix}/lib/'$python_site])

AC_ARG_ENABLE([werror],
	[AS_HELP_STRING([--enable-werror], [treat compiler warnings as errors])])
AS_IF([test "$enable_werror" = yes], [WERROR=-Werror])
AC_SUBST([WERROR])

AC_ARG_ENABLE([shortcuts],
	[AS_HELP_STRING([--disable-shortcuts], [leave out the fast paths, to test the general one])])
AS_IF([test "$enable_shortcuts" = no], [AC_DEFINE([SHORTCUTS], [0])])

AC_CONFIG_FILES([Makefile lib/bufpool.pc])
AC_OUTPUT
