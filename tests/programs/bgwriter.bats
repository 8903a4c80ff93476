#!/usr/bin/env bats
# Tests the bgwriter program.
# shellcheck disable=SC2154 # tools.bash sets $worker.

load helper
load tools

start_bgwriter() {
	: >log
	bgwriter "$@" 2>log 3>&- &
	writer=$!
	wait_until grep -q serving log
}

@test "help, version and wrong usage" {
	documents_options bgwriter.1 bgwriter
	run -0 bgwriter --version
	[[ $output == "bgwriter (bufpool) "* ]]
	refuses 2 "BUFPOOL_NAME" bgwriter
	refuses 2 "unexpected argument 'two'" bgwriter "$POOL" two
	refuses 2 "'--frob'" bgwriter "$POOL" --frob
	refuses 2 "invalid --checkpoint-interval 'often'" bgwriter "$POOL" --checkpoint-interval often
	refuses 1 "$POOL" bgwriter "$POOL"
}

@test "a second is refused until the first is dead" {
	new_pool
	start_bgwriter
	refuses 1 "already" bgwriter "$POOL"
	kill_job "$writer"
	start_bgwriter "$POOL"
}

@test "SIGTERM and SIGINT checkpoint and exit 0" {
	new_pool
	for signal in TERM INT; do
		start_bgwriter --checkpoint-interval 0
		start_worker dirty "$signal"
		before=$(bufctl stat --json | jq .checkpoints_req)
		kill "-$signal" "$writer"
		ends_with 0 "$writer"
		is_filled "$signal"
		stat_is ".checkpoints_req == $before + 1"
	done
}

@test "it writes the files of the dead without waiting for their age or a checkpoint" {
	new_pool
	bufctl set max_dirty_age 0
	start_bgwriter --checkpoint-interval 0
	leave_dirty data
	wait_until is_filled data
	stat_is '.checkpoints_timed == 0 and .checkpoints_req == 0'
}

@test "it checkpoints on a timer" {
	new_pool
	start_worker dirty data
	start_bgwriter --checkpoint-interval 100ms
	wait_until stat_is '.checkpoints_timed >= 2'
	is_filled data
}

@test "a lasting error is logged once, and fails the last checkpoint" {
	new_pool
	start_worker bad-sync broken
	start_bgwriter --checkpoint-interval 50ms
	# Each file is stored by a later round, which meets the broken file again.
	for file in one two three; do
		start_worker dirty "$file"
		wait_until is_filled "$file"
	done
	[ "$(grep -c broken log)" = 1 ]
	kill -TERM "$writer"
	ends_with 1 "$writer"
	grep 'last checkpoint failed' log
}

@test "--timeout keeps a stuck worker from holding up the exit" {
	new_pool
	start_worker hold data
	start_bgwriter --timeout 50ms
	kill -TERM "$writer"
	ends_with 1 "$writer"
}

@test "when the segment loses its name, it says so and checkpoints" {
	new_pool
	start_bgwriter --checkpoint-interval 200ms
	start_worker dirty data
	rm "/dev/shm/bufpool.$POOL"
	wait_until grep -q 'checkpointing, because' log
	wait_until is_filled data
	kill -TERM "$writer"
	ends_with 0 "$writer"
}
