#!/usr/bin/env bats
# Tests an installed copy with closed streams, from constructors, and in plugins that are unloaded.

load helper
load installed

setup_file() {
	install_product
}

teardown_file() {
	remove_product
}

setup() {
	common_setup
	PATH=$ROOT/opt/bin:$PATH
	export BUFPOOL_NAME=$POOL
	bufctl create --size 1M
}

# build_guest shared|static [OPTION...]
build_guest() {
	local libraries=()

	if [ "$1" = static ]; then
		[ -e "$ROOT/opt/lib/libbufpool.a" ] || skip "the static library was not built"
		read -ra libraries < <(flags --static --libs | sed 's/-lbufpool/-l:libbufpool.a/')
	fi
	compile "${CC:-cc}" -o guest "${@:2}" "$SRCDIR/tests/programs/guest.c" "${libraries[@]}" \
		-Wl,--as-needed
	[ "$1" = shared ] || ! ldd guest | grep libbufpool
}

guest_wrote_all() {
	[ "$(<data)" = "first middle last" ]
	bufctl check
}

unload_guest() {
	build_guest "$1" -shared -fPIC
	compile "${CC:-cc}" -o unloader "$SRCDIR/tests/programs/unloader.c" -pthread -ldl \
		-Wl,--as-needed
	ASAN_OPTIONS=detect_leaks=0 ./unloader ./guest ./guest
}

require_sqlite() {
	VFS=$ROOT/opt/lib/bufpool/bufpoolvfs
	[ -e "$VFS.so" ] || skip "the VFS was not built"
	require sqlite3
	wrap_program sqlite3
}

@test "constructors and destructors can use the shared library" {
	build_guest shared
	./guest <&- >&- 2>&-
	guest_wrote_all
}

@test "constructors and destructors can use the static library" {
	build_guest static
	./guest <&- >&- 2>&-
	guest_wrote_all
}

@test "a plugin with the shared library can be unloaded" {
	unload_guest shared
	guest_wrote_all
}

@test "a plugin with the static library can be unloaded" {
	unload_guest static
	guest_wrote_all
}

@test "bufctl with closed streams writes nothing into the pool" {
	local command

	for command in stat files buffers who check checkpoint "resize 2M" "set nothing 1"; do
		# shellcheck disable=SC2086 # A command is a list of words.
		bufctl $command <&- >&- 2>&- || (($? <= 2))
	done
	bufctl check
	bufctl stat >/dev/null
}

@test "bgwriter with closed streams keeps its pool above them" {
	bgwriter <&- >&- 2>&- 3>&- &
	wait_until grep -qs "bufpool.$POOL" "/proc/$!/maps"
	[ "$(readlink "/proc/$!/fd/"[012] | sort -u)" = /dev/null ]
}

@test "SQLite with closed streams leaves the pool and the database whole" {
	require_sqlite
	run -1 bash -c '"$@" <&- >&- 2>&-' - bin/sqlite3 :memory: ".load $VFS" \
		".open file:app.db?vfs=bufpool" "CREATE TABLE t AS SELECT 7" "SELECT * FROM t" wrong
	[ "$(sqlite3 app.db "PRAGMA integrity_check" "SELECT * FROM t")" = $'ok\n7' ]
	bufctl files | grep app.db
	bufctl check
}
