#!/usr/bin/env bats
# The shell examples of the manual, run on an installed copy. Only the pool's name is changed,
# unless a test says more.
# shellcheck disable=SC2154 # The examples set $super, and tools.bash $worker.
# shellcheck disable=SC2317 # The examples call the stand-ins.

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
	PATH=$ROOT/opt/bin:$PATH
	set -o pipefail
	printf '#!/bin/bash\nexec %q churn accounts.db\n' "$WORKER" >server
	chmod +x server
}

shown() {
	example bufpool-operating.7 "$1" | sed "s/\bshop\b/$POOL/g" | grep .
}

# Runs an example in this shell, where any command that fails ends the test.
try() {
	local script

	script=$(shown "$1")
	eval "$script" 3>&-
}

workers() {
	bufctl who "$POOL" --json | jq -c '[.threads[] | select(.command | test("worker")).pid] | sort'
}

is_serving() {
	stat_is '.bgwriter and .used >= 4' && [ "$(workers | jq length)" -eq 2 ]
}

start() {
	try start
	wait_until is_serving
}

# Each of the worker's four pages is one letter throughout.
has_whole_pages() {
	[ "$(fold -w 8192 "$1" | grep -cE '^([a-z])\1*$')" -eq 4 ] && [ "$(wc -c <"$1")" -eq 32768 ]
}

@test "every example of the operating page is tried here" {
	page=$SRCDIR/man/bufpool-operating.7
	run -0 sed -n 's/^\.\\" example //p' "$page"
	[ "${#lines[@]}" -eq "$(grep -c '^\.Bd -literal -offset' "$page")" ]
	for name in "${lines[@]}"; do
		grep -qE "(try|shown) $name([^a-z-]|\$)" "$BATS_TEST_FILENAME" || { echo "$name" && false; }
	done
}

@test "finding a past stall" {
	bufctl create "$POOL" --size 1M
	stall_on accounts.db
	try stall >seen
	grep -E "wait +.*behind .*\[$worker\] for page 0 of $PWD/accounts.db" seen
	grep -E "death +.*\[$worker\] died; its changes to 1 page were undone" seen
	try stall-json >seen
	json_is ".holder_pid == $worker" <seen
	try stall-threshold
	bufctl get "$POOL" event_threshold --json | json_is '.settings[0].value == 20000'
}

@test "looking and sizing" {
	start
	try look >seen
	grep -F "$PWD/accounts.db" seen
	wait_until bufctl advise "$POOL"
	try size >seen
	[[ $(tail -n 1 seen) == 13[0-5]M* ]]
	try autosize
	wait_until stat_is '.size_bytes <= 96 * 1048576'
}

@test "a backup under load has whole pages, and can be restored" {
	require gzip
	start
	try backup
	has_whole_pages backup/accounts.db
	gzip -dc backup/accounts.db.gz >unpacked
	has_whole_pages unpacked
	try restore
	bufctl cat "$POOL" accounts.db | cmp - unpacked

	truncate -s -8 backup/accounts.db.gz
	before=$(stat -c %i accounts.db)
	run ! try restore
	[ "$(stat -c %i accounts.db)" = "$before" ]
}

@test "a file is replaced under its user" {
	new_pool
	start_worker churn prices.db
	printf 'pear\napple\n' >prices.txt
	try replace
	[ "$(bufctl cat prices.db)" = $'apple\npear' ]
	bufctl checkpoint
	[ "$(<prices.db)" = $'apple\npear' ]
}

@test "a file that was moved away is put back, or discarded" {
	new_pool
	leave_dirty old.db
	mv old.db away
	run -1 bufctl checkpoint
	mv away old.db
	bufctl checkpoint
	is_filled old.db

	leave_dirty old.db
	rm old.db
	run -1 bufctl checkpoint
	try discard
	stat_is '.dirty == 0 and .pages_discarded == 4'
}

@test "a file that was only touched keeps its pages" {
	new_pool
	leave_doubtful accounts.db
	try keep
	is_filled accounts.db
}

all_are_new() {
	workers | jq -e --argjson old "$1" 'length == 2 and . - $old == .'
}

@test "new workers take over the cache" {
	start
	old=$(workers)
	try reload
	wait_until all_are_new "$old"
	stat_is '.reads <= 4 and .used == 4'
}

@test "an upgrade starts a new pool with the pages of the old" {
	start
	truncate -s $((100 * 8192)) cold.db
	bufctl prewarm "$POOL" cold.db
	bufctl set "$POOL" bgwriter_max_pages 7
	try upgrade
	wait_until is_serving
	stat_is '.used == 104'
	bufctl get "$POOL" --json | json_is '.settings | all(.value == .default)'
}

@test "a pool of another format can only be dropped" {
	new_pool
	printf '\377' | dd of="/dev/shm/bufpool.$POOL" bs=1 seek=8 conv=notrunc
	refuses 1 "format" bufctl checkpoint
	refuses 1 "format" bufctl remove
	bufctl remove --force
	run ! pool_exists
}

# Stands in for `docker run`, with the namespaces and the /dev/shm that Docker documents.
docker() {
	local size=64m join='' detach=''
	local apart=(unshare --mount --pid --fork --kill-child --mount-proc)

	[ "$1" = run ]
	shift
	while [ "$1" != my-image ]; do
		case $1 in
		--detach) detach=yes ;;
		--init | --rm) ;;
		--shm-size) size=$2 && shift ;;
		--ipc) join=$2 && shift ;;
		--name | --stop-timeout | --volume | --workdir) shift ;;
		*) return 125 ;;
		esac
		shift
	done
	shift
	if [[ $join == container:first ]]; then
		nsenter --target "$first" --user --mount --preserve-credentials --wd "${apart[@]}" "$@"
		return
	fi
	# shellcheck disable=SC2016 # It is for that shell.
	"${apart[@]}" --map-root-user bash -c 'mount -t tmpfs -o "size=$0" shm /dev/shm && exec "$@"' \
		"$size" "$@" &
	first=$!
	[ "$detach" ] || wait "$first"
}

joined() {
	docker run --ipc container:first my-image "$@"
}

first_is_serving() {
	joined bufctl stat "$POOL" --json | jq -es '.[0] | .bgwriter and .used == 4 and .hits > 100'
}

@test "containers: the default /dev/shm is too small, and a larger one can be shared" {
	docker run my-image true || skip "user, mount and PID namespaces are not allowed"
	refuses 1 "/dev/shm" docker run my-image bufctl create "$POOL" --size 64M

	try docker
	wait_until first_is_serving
	run ! pool_exists
	try docker-join
	joined bufctl stat "$POOL" --json | json_is '.checkpoints_req == 1'
	joined bufctl cat "$POOL" accounts.db >seen
	has_whole_pages seen
	pkill -TERM -P "$first"
	ends_with 0 "$first"
}

# as UID GROUPS SCRIPT
as() {
	USER=user$1 setpriv --reuid "$1" --regid "$1" --groups "$2" bash -ec "$3"
}

@test "the members of a group share a pool, and others stay out" {
	setpriv --reuid 61001 --regid 61001 --groups staff true ||
		skip "it takes root, and a group called staff"
	install -d -o 61001 "$ROOT/home"
	cd "$ROOT/home"
	as 61001 staff "$(shown share)"
	as 61002 staff "$(shown member)"
	[ "$(as 61001 staff "bufctl cat $POOL data/user61002.txt")" = hello ]
	[ "$(stat -c '%a %G' data/user61002.txt)" = '660 staff' ]
	[ "$(bufctl cat "$POOL" data/user61002.txt)" = hello ]
	refuses 1 "Permission denied" as 61003 61003 "bufctl stat $POOL"
}

@test "after RemoveIPC, stopping the supervisor stores what was put" {
	sed -i 's/churn/dirty/' server
	try start >started 2>log
	wait_until is_serving
	wait_until awk 'END { exit NR != 2 }' started
	run ! is_filled accounts.db
	rm "/dev/shm/bufpool.$POOL"
	refuses 1 "no pool" bufctl stat "$POOL"
	kill -TERM "$super"
	wait_until has_ended "$super"
	grep -E 'bgwriter.* exited with status 0' log
	is_filled accounts.db
	start
}

# Prints the examples of a program's page, with absolute paths moved into the test's folder.
examples_of() {
	section EXAMPLES "$SRCDIR/man/$1.1" | displays |
		sed -E "s/\b(shop|demo)( |\$)/$POOL\2/g; s,([ >])/,\1./,g" | grep .
}

@test "the examples of bufctl(1)" {
	start
	wait_until bufctl advise "$POOL"
	script=$(examples_of bufctl)
	grep -oE '\./[^ ]*/' <<<"$script" | xargs -r mkdir -p
	eval "$script"
	has_whole_pages backup/accounts.db
	stat_is '.size_bytes == 128 * 1048576'
}

@test "the first example of bufsuper(1), with a smaller pool" {
	eval "$(examples_of bufsuper | sed 's/--size 1G/--size 1M/; 1!d') &" 3>&-
	wait_until stat_is '.bgwriter and .used == 4 and .threads >= 8'
}

@test "the examples of bufbench(1), made shorter" {
	require xz
	start
	bufctl trace "$POOL" shop.trace --count 20000
	kill -TERM "$super"
	wait "$super"
	xz -0 shop.trace
	# Replaces timeout(1), to end the minute-long example once its workers are running.
	timeout() {
		"${@:2}" &
		wait_until stat_is '.threads >= 9 and .dirty > 0'
		kill -TERM $!
		wait $!
	}
	script=$(examples_of bufbench | sed 's/--kills 10000/--kills 10/; s/--kill-every.*/& --duration 1s/')
	eval "$script" 3>&-
}
