#!/usr/bin/env bats
# Tests bufctl backup, copy and recover on files that are in use, and how journals are shown.
# shellcheck disable=SC2154 # bats sets $stderr.

load helper
load tools

MOVER=$BUILDDIR/tests/programs/mover

# start_load [ROLE...]: starts two movers and those in "data", with a small journal. Sets $load.
start_load() {
	local role

	new_pool
	bufctl set journal_size 4M
	mkdir data
	load=()
	for role in move move "$@"; do
		"$MOVER" "$role" data 3>&- &
		load+=($!)
	done
	wait_until stat_is '.journal_checkpoints > 0'
}

kill_load() {
	local pid

	for pid in "${load[@]}"; do kill_job "$pid"; done
}

no_leftover() {
	[ -z "$(compgen -G '.bufctl-*')" ]
}

# signalled_at_write SIGNAL COMMAND...: it gets that signal as it begins its first copy.
signalled_at_write() {
	ASAN_OPTIONS=detect_leaks=0 strace -f -o /dev/null -e trace=ftruncate \
		-e "inject=ftruncate:signal=$1:when=1" "${@:2}"
}

@test "backups under puts, cuts, renames and checkpoints are each of one moment" {
	start_load rotate
	last=0
	for round in $(seq "${BACKUP_ROUNDS:-4}"); do
		bufctl checkpoint
		run -0 --separate-stderr bufctl backup data "backup$round/"
		[[ $output == "backup$round: "?" files" && -z $stderr ]]
		[ ! -e "backup$round/bufpool.journal" ]
		sum=$("$MOVER" audit "backup$round")
		((sum >= last && sum > 0))
		last=$sum
		rm -r "backup$round"
	done
	kill_load
	no_leftover
	bufctl check
}

@test "a backup has all that dead workers had put, and leaves no journal" {
	start_load
	kill_load
	bufctl backup data backup
	"$MOVER" audit backup
	diff -r data backup
	stat_is '.journals == 0'
}

@test "a killed or interrupted backup leaves nothing under its name, and checkpoints go on" {
	require strace
	strace -o /dev/null true || skip "tracing is not allowed"
	start_load
	refuses 1 interrupted signalled_at_write TERM bufctl backup data backup
	no_leftover
	run -137 signalled_at_write KILL bufctl backup data backup
	[ ! -e backup ]
	refuses 1 "under way" flock .bufctl-* bufctl backup data backup
	bufctl stat --reset >/dev/null
	wait_until stat_is '.journal_checkpoints > 1'
	bufctl backup data backup
	"$MOVER" audit backup
	no_leftover
}

@test "a backup has the quiet plain files, and names what it leaves out" {
	new_pool
	umask 022
	mkdir -m 750 data data/sub
	echo secret >data/$'odd\nname'
	chmod 600 data/odd*
	ln data/odd* data/alias
	leave_dirty data/dirty
	start_worker hold data/busy
	run -0 --separate-stderr bufctl backup data backup
	[ "$output" = "backup: 3 files" ]
	[[ $stderr == *"/data/busy': it is not durable"* && $stderr == *"/sub': it is not a regular"* ]]
	[ ! -e backup/busy ]
	is_filled backup/dirty
	[ "$(cat backup/odd* backup/alias)" = $'secret\nsecret' ]
	[ "$(stat -c %a backup backup/alias | xargs)" = "750 600" ]
	stat_is '.journals == 0'
}

@test "a refused or failed backup changes nothing" {
	new_pool
	mkdir data old
	head -c 2M /dev/urandom >data/big
	refuses 1 "exists" bufctl backup data old
	refuses 1 "lies in the folder" bufctl backup data data/inside
	refuses 1 "bufctl copy" bufctl backup data/big new
	refuses 1 "No such file" bufctl backup missing new
	refuses 1 "nowhere/new" bufctl backup data nowhere/new
	refuses 1 "too large" bash -c 'ulimit -f 1024; bufctl backup data new'
	[ "$(find . | sort | xargs)" = ". ./data ./data/big ./old" ]
}

@test "backups and copies keep holes" {
	new_pool
	mkdir data
	head -c 100K /dev/urandom >data/sparse
	truncate -s 8M data/sparse
	echo middle >>data/sparse
	truncate -s 16M data/sparse
	(($(du -k data/sparse | cut -f 1) < 1024)) || skip "the file system has no holes"
	bufctl backup data backup
	bufctl copy data/sparse whole
	bufctl copy --page-by-page data/sparse paged
	bufctl copy --checksum data/sparse summed
	bufctl verify summed
	for copy in backup/sparse whole paged; do cmp data/sparse "$copy"; done
	for copy in backup/sparse whole paged summed; do (($(du -k "$copy" | cut -f 1) < 1024)); done
}

@test "a file that changes, or changes and changes back, is copied as at one moment" {
	new_pool --size 8M
	for times in 1 2 5; do
		for how in cached synced durable; do
			"$MOVER" meddle . "$how" "$times"
			cmp a copy
		done
	done
	"$MOVER" meddle . cached 1000
	"$MOVER" meddle . durable 1000
	refuses 1 "kept changing" "$MOVER" meddle . synced 1000
}

@test "a copy of a busy durable file succeeds, with no torn page" {
	start_load
	mkdir copies
	bufctl copy data/a copies/a
	cp copies/a copies/b
	(($("$MOVER" audit copies) > 0))
}

@test "a copy of a busy plain file is of one moment, or fails and names the way out" {
	new_pool
	start_worker churn data
	for _ in {1..5}; do
		if bufctl copy data copy 2>said; then
			# The worker fills its pages in order, so at most the first few are a round ahead.
			letters=$(tr -s '[:lower:]' <copy)
			[[ ${#letters} == 1 || ${#letters} == 2 && $(printf %s {z..a} z) == *$letters* ||
				$letters == ax ]]
			rm copy
		else
			grep -q 'kept changing.*--page-by-page' said
			[ ! -e copy ]
		fi
	done
}

@test "recover replays a journal without a pool, and refuses a live or damaged one" {
	start_load
	run -1 bufctl recover data
	kill_load
	rm "/dev/shm/bufpool.$POOL"
	cp -a data damaged
	run -0 bufctl recover data
	[ "$output" = "data: recovered 2 files" ]
	"$MOVER" audit data
	run -0 bufctl recover data
	[ "$output" = "data: no file was recovered" ]
	echo rubbish | dd of=damaged/bufpool.journal conv=notrunc status=none
	refuses 1 "--force" bufctl recover damaged
	bufctl recover damaged --force
	[ ! -e damaged/bufpool.journal ]
	refuses 1 "No such file" bufctl recover missing
}

@test "stat, files and metrics show the journal" {
	start_load
	stat_is '.journals == 1 and .journal_bytes > 0 and .journal_syncs > 0'
	bufctl stat --interval 10ms --count 1 --json |
		json_is '.journal_bytes > 0 and has("journal_syncs_per_second", "journal_lag_bytes")'
	bufctl files --json | json_is '[.files[] | select(.durable) | .path[-2:]] | sort == ["/a", "/b"]'
	bufctl metrics >text
	for name in bytes syncs_total; do grep -E "^bufpool_journal_$name\{.*\} [1-9]" text; done
	grep '^bufpool_journal_lag_seconds{' text
}

@test "top shows the journal" {
	require script
	start_load
	mkfifo keys
	TERM=vt100 script -qfec "stty rows 24 cols 80; bufctl top" screen <>keys >/dev/null 3>&- &
	wait_until grep -qs 'Journals.*1: .*unsynced' screen
	echo q >keys
	ends_with 0 $!
}
