#!/usr/bin/env bats
# Runs the examples of bufpool-sqlite(7), on an installed copy.
# shellcheck disable=SC2154 # The examples set $vfs.

load helper
load tools
load installed

setup_file() {
	install_product
}

teardown_file() {
	remove_product
}

setup() {
	common_setup
	[ -e "$ROOT/opt/lib/bufpool/bufpoolvfs.so" ] || skip "the VFS was not built"
	require sqlite3
	wrap_program sqlite3 LD_LIBRARY_PATH=
	! command -v python3 >/dev/null || wrap_program python3 LD_LIBRARY_PATH=
	PATH=$PWD/bin:$PATH
}

try() {
	local script

	script=$(example bufpool-sqlite.7 "$1" | sed "s/\bshop\b/$POOL/g; s/pkg-config \(.*\) bufpool)/flags \1)/")
	eval "$script" 3>&-
}

@test "the shell makes a database, and eight Python workers add to it" {
	require python3
	try shell
	[[ $(displays <"$SRCDIR/man/bufpool-sqlite.7") == *"$(<"$SRCDIR/man/visits.py")"* ]]
	cp "$ROOT/opt/share/doc/bufpool/visits.py" .
	try python >seen
	[ "$(<seen)" = 8 ]
	stat_is '.hits > 0 and .writes > 0 and .dirty == 0 and .deaths == 0'
}

@test "the shell's log names a missing pool" {
	run sqlite3 :memory: '.log stderr' ".load $ROOT/opt/lib/bufpool/bufpoolvfs" \
		".open file:app.db?vfs=bufpool&pool=$POOL"
	[[ $output == *"(14) bufpool: "*"$POOL"*"unable to open database"* ]]
	[ ! -e app.db ]
}

@test "the module exports its entry point alone, and needs no libsqlite3 of its own" {
	module=$ROOT/opt/lib/bufpool/bufpoolvfs.so
	[ "$(nm -D --defined-only "$module" | awk '{ print $3 }')" = sqlite3_bufpoolvfs_init ]
	run ! grep sqlite3 <(nm -D --undefined-only "$module")
}
