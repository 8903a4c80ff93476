#!/usr/bin/env bats
# Tests what the programs do about faults. The library's side is in tests/lib/faults.
# shellcheck disable=SC2154 # tools.bash sets $worker.

load helper
load tools

@test "a stopped holder is named, and bufctl still answers" {
	new_pool
	start_worker hold data
	kill -STOP "$worker"
	stat_is '.held == 1'
	bufctl files | grep /data
	bufctl who --json | json_is ".threads | any(.pid == $worker and .held == 1)"
	refuses 1 "held by process $worker" bufctl checkpoint --timeout 50ms
	bufctl check --timeout 10s
	stat_is '.held == 1 and .deaths == 0'
	kill_job "$worker"
}

@test "a failed fsync outlasts its witness and every bgwriter, until it is cleared" {
	new_pool
	start_worker bad-sync data
	kill_job "$worker"
	for code in 1 1 0; do
		((code == 1)) || bufctl clear-error data
		bgwriter "$POOL" 2>log 3>&- &
		writer=$!
		wait_until stat_is .bgwriter
		kill -TERM "$writer"
		ends_with "$code" "$writer"
		((code == 0)) || grep 'fsync of .*/data failed' log
	done
}

@test "a damaged segment is refused and left alone, until remove --force" {
	segment=/dev/shm/bufpool.$POOL
	head -c 65536 /dev/urandom >noise
	install -m 600 noise "$segment"
	for command in stat check checkpoint remove; do
		refuses 1 "not a bufpool segment" bufctl "$command" "$POOL"
	done
	refuses 1 "not a bufpool segment" bgwriter "$POOL"
	cmp noise "$segment"
	bufctl remove "$POOL" --force
	[ ! -e "$segment" ]
}
