# What every bats suite gets from `load helper`. To run one by hand, start bats at the top of the
# build tree. A suite with a setup or teardown of its own calls common_setup or common_teardown.

bats_require_minimum_version 1.5.0

export SRCDIR=${SRCDIR:-$(cd "$BATS_TEST_DIRNAME/../.." && pwd)}
export BUILDDIR=${BUILDDIR:-$PWD}
PATH=$BUILDDIR/bin/bufctl:$BUILDDIR/bin/bgwriter:$BUILDDIR/bin/bufbench:$SRCDIR/bin:$PATH

# require PROGRAM...: skips the test, naming the first of these programs that is not installed.
require() {
	local program

	for program; do
		command -v "$program" >/dev/null || skip "$program is missing"
	done
}

# Every test of a suite requires the programs that the suite adds to this list.
SUITE_NEEDS=()

# json_is FILTER: the input is one document, of which FILTER says something, and only true things.
# Plain `jq -e` would pass the empty output of a command that failed.
json_is() {
	jq -es "length == 1 and ([.[0] | $1] | length > 0 and all)" >/dev/null
}

# Each test starts in an empty folder. $POOL, and any name that begins with it, is the test's own.
common_setup() {
	export POOL=test-$$-$SRANDOM
	unset BUFPOOL_NAME BUFPOOL_WORKER
	mkdir "$BATS_TEST_TMPDIR/work"
	cd "$BATS_TEST_TMPDIR/work" || return
	require "${SUITE_NEEDS[@]}"
}

# Also ends the test's background jobs, by SIGTERM first, so that a supervisor ends its workers.
common_teardown() {
	local pid

	for pid in $(jobs -p); do
		# LeakSanitizer spins if SIGCONT comes during the exit, so that goes first.
		kill -CONT "$pid" 2>/dev/null || continue
		kill -TERM "$pid" 2>/dev/null || continue
		WAIT_SECONDS=10 wait_until has_ended "$pid" || kill -KILL "$pid" 2>/dev/null || true
	done
	rm -rf "/dev/shm/bufpool.${POOL:?}"*
}

setup() {
	common_setup
}

teardown() {
	common_teardown
}

# wait_until COMMAND [ARG...]: repeats it until it succeeds; fails after $WAIT_SECONDS (30).
wait_until() {
	local deadline=$((SECONDS + ${WAIT_SECONDS:-30}))

	until "$@"; do
		if ((SECONDS > deadline)); then
			echo "gave up waiting for: $*" >&2
			return 1
		fi
		sleep 0.05
	done
}

# has_ended PID: a zombie counts, since in a container nobody may reap it.
has_ended() {
	! grep -qs '^State:[[:space:]]*[^ZX[:space:]]' "/proc/$1/status"
}

# children PID: prints the children of one of our compiled programs. In the build tree PID is at
# first libtool's wrapper, a script with children of its own, so nothing is printed until it execs.
children() {
	[[ $(readlink "/proc/$1/exe") =~ /(lt-)?(bufbench|bufctl|bgwriter|worker)$ ]] || return 0
	grep -ls "^PPid:[[:space:]]*$1\$" /proc/[0-9]*/status | cut -d / -f 3
}

# has_children PID COUNT
has_children() {
	[ "$(children "$1" | wc -l)" = "$2" ]
}

# The functions of the public headers, sorted.
declared_functions() {
	sed -n 's/^[a-z].*[ *]\(bp_[a-z_]*\)(.*/\1/p' "$SRCDIR"/lib/include/bufpool{,-admin}.h | sort
}
