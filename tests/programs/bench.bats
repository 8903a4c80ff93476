#!/usr/bin/env bats
# Tests that `make bench` runs and prints its tables, whatever the figures.
# shellcheck disable=SC2154 # bats sets $stderr.

load helper

# A round this short may count nothing on a busy machine, and a ratio is then missing or infinite.
NUMBER='[0-9]+(\.[0-9]+)?'
RATIO="($NUMBER|inf)?"

bench() {
	env -C "$BUILDDIR" ROUNDS=1 ROUND_MS=20 CASES=small SQLITE_MIB=1 GROWTH_MIB=16 SHRINK=100 \
		CFLAGS="${CFLAGS-} -O0" "$@" "$SRCDIR/tests/bench/run" 3>&-
}

# table_is PATTERN...: one for each line of the output, whose runs of spaces count as one.
table_is() {
	local i=0 pattern

	[ "${#lines[@]}" = $# ]
	for pattern; do
		[[ $(tr -s ' ' <<<"${lines[i]}") =~ ^$pattern\ ?$ ]] || { echo "no line: $pattern" && false; }
		i=$((i + 1))
	done
}

# race_is RATES: the table of the race has a rate for this many peers.
race_is() {
	table_is 'Million operations a second; medians of 1 rounds\.' \
		'CASE PROCS BUFPOOL POSTGRES BDB PREAD MMAP READ MUTEX PLAIN RATIO TO' \
		"small 1( $NUMBER){$1}( $NUMBER (postgres|bdb))?"
}

@test "the race has a rate for each peer that is installed" {
	run -0 --separate-stderr bench BENCH=race
	race_is $((5 - $(grep -cE '^Skipping |^race: bdb failed' <<<"$stderr" || true)))
}

@test "the race names the peers that are missing, and goes on without them" {
	echo '#error hidden' >db.h
	run -0 --separate-stderr bench BENCH=race PG_CONFIG=false CPATH="$PWD"
	[[ $stderr == *"Skipping Berkeley DB: install "*"Skipping PostgreSQL: install "* ]]
	race_is 3
}

@test "disk sets lists against gets, and names fio if that is missing" {
	local direct=('direct, lists of 64' 'direct, bp_load' 'direct, checkpoint')
	local lists=('in no cache, lists of 64' 'cached, lists of 16' 'the same, any word')

	run -0 --separate-stderr bench BENCH=disk FIO=false
	[[ $stderr != "Skipping disk: "* ]] || skip "TMPDIR is not on a disk with direct I/O"
	[[ $stderr == "Skipping fio: install "* && $output == *half-rate* ]]
	lines=("${lines[@]:0:7}")
	table_is 'THOUSAND PAGES A SECOND BUFPOOL CONTROL RATIO TO' "${direct[@]/%/ $NUMBER fio}" \
		"${lists[@]/%/( $NUMBER){3\} gets}"
}

@test "growth compares two sizes of pool" {
	local rows=('hit, anywhere in 80% of the pool' 'hit, in 512 KiB' 'get, in a file of twice the pool'
		'checkpoint of 100 pages, in a full pool' 'checkpoint of a pool that is all dirty'
		create 'attach, open and first get')

	run -0 --separate-stderr bench BENCH=growth
	table_is 'MICROSECONDS FOR 1\.6 MIB 16 MIB RATIO' "${rows[@]/%/( ?$RATIO){3\}}"
	[[ ${lines[6]} =~ ^create(\ +$NUMBER){3}$ ]]
}

@test "scale compares each call under strain with itself at ease" {
	local rows=('open and close, in a crowd' 'attach, in a crowd' 'first get of a thread, in a crowd'
		'create, write and close, table full' 'the same, in CPU time' 'shrink, among pins')
	local waits=('get, beside a sync' 'open, beside a sync' 'get, beside an unlink' 'open, beside an unlink')

	run -0 --separate-stderr bench BENCH=scale
	table_is 'MICROSECONDS FOR CONTROL STRAINED RATIO' "${rows[@]/%/( $NUMBER){3\}}" \
		'LONGEST MILLISECONDS FOR CONTROL STRAINED EXCESS' "${waits[@]/%/( -?$NUMBER){3\}}"
}

@test "flat has a ratio for each call and each thing that grows" {
	local rows=(hit edit miss sync 'open and close' truncate unlink 'truncate of a hole')

	run -0 --separate-stderr bench BENCH=flat
	table_is 'CALL CPU_US POOL FILES HANDLES THREADS' "${rows[@]/%/( $NUMBER){5\}}"
}

@test "release compares this build with an installed one, or says that it has none" {
	local rows=(hit small hot chain copy edit miss 'resuming, median' 'resuming, 99th percentile')

	run -0 --separate-stderr bench BENCH=release BASELINE=
	[[ $stderr == "Skipping the comparison of releases: "* ]]
	env -u MAKEFLAGS -u MFLAGS make -s -C "$BUILDDIR" install-exec DESTDIR="$PWD/old" bindir=/bin libdir=/lib
	# The library under test is preloaded, and so comes before a sanitizer's.
	ASAN_OPTIONS=${ASAN_OPTIONS-}:verify_asan_link_order=0 \
		run -0 --separate-stderr bench BENCH=release BASELINE="$PWD/old" KILLS=20
	table_is 'MICROSECONDS FOR BASELINE THIS RATIO' "${rows[@]/%/( ?$RATIO){3\}}"
	[[ ${lines[1]} =~ ^hit\ +($NUMBER|inf) ]]
}

@test "SQLite is read four ways under three workloads" {
	local rows=() journal way

	run -0 --separate-stderr bench BENCH=sqlite
	if [ ! -e "$BUILDDIR/lib/sqlite/bufpoolvfs.so" ]; then
		[[ $stderr == "Skipping SQLite: install "* ]]
		skip "the VFS was not built"
	fi
	for journal in 'WAL [0-9]+' 'DELETE [0-9]+' 'WAL 0'; do
		for way in default cache_size mmap_size bufpool; do
			rows+=("$journal $way [0-9]+ ?$RATIO $NUMBER [KMG]iB")
		done
	done
	table_is 'JOURNAL COMMITS/S WAY READS/S RATIO PSS' "${rows[@]}"
}

@test "the B+tree races LMDB, or says that it is missing" {
	local rows=('gets 1' 'unsynced puts '{1,4} 'synced puts '{1,16,64})

	echo '#error hidden' >lmdb.h
	run -0 --separate-stderr bench BENCH=btree CPATH="$PWD"
	[[ $stderr == "Skipping LMDB: install liblmdb-dev." ]]
	run -0 --separate-stderr bench BENCH=btree
	[[ $stderr != "Skipping LMDB: "* ]] || skip "liblmdb-dev is missing"
	table_is 'CASE PROCS BTREE/S LMDB/S RATIO' "${rows[@]/%/( $NUMBER){2\} ?$RATIO}"
}

@test "recovery is timed at two sizes" {
	local rest="$NUMBER KiB [0-9]+ $NUMBER"

	run -0 --separate-stderr bench BENCH=recovery
	table_is ' ?DATA RECORDS EDITS SECONDS' " ?320 KiB $rest" "3\.1 MiB $rest"
}

@test "wrong settings are refused" {
	run -2 bench BENCH=rice
	[[ $output == *"not rice" ]]
	run -1 bench BENCH=growth GROWTH_MIB=7
	[[ $output == *"GROWTH_MIB must be at least 8" ]]
}

@test "Python's reads are set against os.pread" {
	[ -e "$BUILDDIR/lib/python/_native.abi3.so" ] || skip "the Python module was not built"
	[[ ${CFLAGS-} != *-fsanitize* ]] || skip "Python has no sanitizer"
	run -0 --separate-stderr bench BENCH=python
	table_is 'Nanoseconds .*' 'PAGES OS.PREAD PREAD IN_PLACE RATIO RATIO' " 64( $NUMBER){5}" " 163( $NUMBER){5}"
}
