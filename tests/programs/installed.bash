# An installed copy of the product, and the examples of its manual.
# shellcheck shell=bash

# Into $ROOT/opt, which other users can reach, unlike the folders of bats.
install_product() {
	ROOT=$(mktemp -d)
	chmod 755 "$ROOT"
	unset MAKEFLAGS MFLAGS
	(umask 022 && install_into "$ROOT" install)
	export ROOT PATH=$ROOT/opt/bin:/usr/bin:/bin LD_LIBRARY_PATH=$ROOT/opt/lib
	export PKG_CONFIG_LIBDIR=$ROOT/opt/lib/pkgconfig
}

# A suite that installs the product in setup_file calls this in teardown_file.
remove_product() {
	rm -rf "${ROOT:?}"
}

# The folders are named one by one, whatever configure was told; DESTDIR keeps ldconfig out of it.
install_into() {
	make -s -C "$BUILDDIR" "$2" DESTDIR="$1" bindir=/opt/bin libdir=/opt/lib \
		libexecdir=/opt/libexec includedir=/opt/include datadir=/opt/share mandir=/opt/share/man \
		pysitedir=/opt/lib/python3/site-packages
}

flags() {
	pkg-config --define-variable=libdir="$ROOT/opt/lib" \
		--define-variable=includedir="$ROOT/opt/include" "$@" bufpool
}

# shellcheck disable=SC2046,SC2086 # These are lists of words.
compile() {
	$1 ${CFLAGS-} -Wall -Wextra -Wpedantic -Werror $(flags --cflags) "${@:2}" ${LDFLAGS-} $(flags --libs)
}

# section TITLE PAGE: its mdoc, up to the next heading.
section() {
	awk -v title="$1" '/^\.S[hs] / { inside = substr($0, 5) == title; next } inside' "$2"
}

# The text of the literal displays on standard input.
displays() {
	sed -n '/^\.Bd -literal/,/^\.Ed/{/^\./!p}; s/^\.Dl //p' | sed 's/\\&//g; s/\\e/\\/g'
}

# example PAGE NAME: the display that follows the comment "example NAME".
example() {
	sed -n "/^\\.\\\\\" example $2\$/,/^\\.Ed/p" "$SRCDIR/man/$1" | displays | grep .
}

# wrap_program NAME [VARIABLE=VALUE]: puts a wrapper in ./bin, with which the program can load the
# installed library.
wrap_program() {
	local preload

	# A sanitizer's library must be the first in its process.
	preload=$(ldd "$ROOT/opt/lib/libbufpool.so" | awk '/lib[at]san/ { print $3 }')
	mkdir -p bin
	printf '#!/bin/bash\n%s LD_PRELOAD=%q ASAN_OPTIONS=detect_leaks=0 exec %q "$@"\n' \
		"${2-}" "$preload" "$(command -v "$1")" >"bin/$1"
	chmod +x "bin/$1"
}
