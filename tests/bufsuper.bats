#!/usr/bin/env bats
# shellcheck disable=SC2016 # Workers expand their own variables.

load helper
load tools

start_super() {
	: >log
	bufsuper "$POOL" "$@" >>log 2>&1 3>&- &
	super=$!
}

stop_super() {
	kill -TERM "$super"
	ends_with "${1-0}" "$super"
}

# logged COUNT PATTERN: at least so often.
logged() {
	(($(grep -c -- "$2" log) >= $1))
}

pid_of() {
	sed -n "s/.* started $1, pid //p" log | tail -n 1
}

# Ends what a killed supervisor left.
teardown() {
	[[ -z ${orphans-} ]] || kill -KILL "${orphans[@]}" 2>/dev/null || true
	common_teardown
}

@test "help, version and wrong usage" {
	documents_options bufsuper.1 bufsuper
	run -0 bufsuper --version
	[[ $output == "bufsuper (bufpool) "* ]]
	refuses 2 "COMMAND is missing" bufsuper "$POOL" --size 1M --
	refuses 2 "put -- before COMMAND" bufsuper "$POOL" --size 1M true
	refuses 2 "BUFPOOL_NAME" bufsuper --size 1M -- true
	refuses 2 "'--frob'" bufsuper "$POOL" --frob -- true
	refuses 2 "needs a value" bufsuper "$POOL" --size -- true
	refuses 2 "invalid --size 'big'" bufsuper "$POOL" --size big -- true
	for value in "" 0 -1 2x 'a[$(touch run)]' 99999999999999999999; do
		refuses 2 "invalid --workers" bufsuper "$POOL" --size 1M --workers "$value" -- true
	done
	refuses 2 "invalid --stop-timeout" bufsuper "$POOL" --size 1M --stop-timeout soon -- true
	refuses 1 "cannot run './missing'" bufsuper "$POOL" --size 1M -- ./missing
	refuses 1 "no pool to adopt" bufsuper "$POOL" -- true
	[ ! -e run ]
	run ! pool_exists
}

@test "workers get the pool, a number and their arguments untouched" {
	arguments=("two words" "" '*' '$HOME' $'new\nline' -- --size "'")
	run -0 bufsuper "$POOL" --size=1M --workers 3 --once -- \
		bash -c 'printf "%s\0" "$BUFPOOL_NAME" "$@" >"out.$BUFPOOL_WORKER"' - "${arguments[@]}"
	[ "$(echo out.*)" = "out.0 out.1 out.2" ]
	printf '%s\0' "$POOL" "${arguments[@]}" | cmp - out.2
	[[ ${lines[0]} =~ ^[0-9-]{10}T[0-9:]{8}[+-][0-9]{4}\ bufsuper:\ created ]]
	run ! pool_exists
}

@test "--once exits as the worker that failed, after all have ended" {
	run -7 bufsuper "$POOL" --size 1M --workers 3 --once -- \
		bash -c 'echo >>ran; exit $((BUFPOOL_WORKER == 1 ? 7 : 0))'
	[ "$(wc -l <ran)" = 3 ]
	run -137 bufsuper "$POOL" --size 1M --once -- bash -c 'kill -KILL $$'
	start_super --size 1M --once -- "$ACTOR" dirty data
	wait_until logged 1 ready
	stop_super 143
}

@test "the dead are replaced, and SIGTERM leaves only the data" {
	start_super --size 1M --workers 2 -- bash -c 'exec "$0" dirty "data.$BUFPOOL_WORKER"' "$ACTOR"
	wait_until logged 2 ready
	wait_until logged 1 serving
	kill -KILL "$(pid_of "worker 1")" "$(pid_of bgwriter)"
	wait_until logged 3 ready
	wait_until logged 2 serving
	stop_super
	logged 1 'worker 1.*killed by SIGKILL'
	logged 2 'started worker 1'
	run ! logged 2 'started worker 0'
	for child in "worker 0" "worker 1" bgwriter; do
		has_ended "$(pid_of "$child")"
	done
	is_filled data.0
	is_filled data.1
	run ! pool_exists
}

@test "a worker that keeps failing is replaced more and more slowly" {
	start_super --size 1M -- false
	wait_until logged 1 'replacing it in 400 ms'
	stop_super
	[ "$(grep -o 'in [0-9]* ms' log | head -n 3 | xargs)" = "in 50 ms in 100 ms in 200 ms" ]
}

@test "a worker that ignores SIGTERM is killed with its children" {
	start_super --size 1M --stop-timeout 0.2s -- bash -c 'trap "" TERM; sleep 60 & echo $! >child; wait'
	wait_until test -s child
	stop_super
	logged 1 'after 200 ms; sending SIGKILL'
	wait_until has_ended "$(cat child)"
}

@test "--keep and adoption leave the pool" {
	bufsuper "$POOL" --size 1M --page-size 4K --keep --once -- true
	stat_is '.page_size == 4096'
	run -0 bufsuper "$POOL" --size 2M --once -- true
	[[ $output == *"keeps its size"*adopted* ]]
	BUFPOOL_NAME=$POOL bufsuper --once -- true
	stat_is '.size_bytes == 1048576'
}

@test "a new supervisor adopts the dirty pages and the bgwriter of a killed one" {
	start_super --size 1M -- "$ACTOR" dirty data
	wait_until logged 1 ready
	wait_until logged 1 serving
	orphans=("$(pid_of bgwriter)" "$(pid_of "worker 0")")
	kill_job "$super"
	start_super --size 1M -- sleep 60
	wait_until logged 1 'standing by'
	run ! logged 1 'started bgwriter'
	kill -KILL "${orphans[@]}"
	orphans=()
	wait_until logged 1 serving
	stop_super
	is_filled data
	pool_exists
}

@test "a failed checkpoint is status 1 and keeps the pool" {
	start_super --size 1M -- "$ACTOR" bad-sync data
	wait_until logged 1 ready
	stop_super 1
	pool_exists
}

@test "a storm of signals while workers come and go is one clean stop" {
	start_super --size 1M --workers 20 -- true
	wait_until logged 1 'started worker'
	while kill -TERM "$super" 2>/dev/null && ! logged 1 checkpoint; do :; done
	ends_with 0 "$super"
	run ! pool_exists
}

@test "bufctl and bgwriter are found beside it, through a link" {
	mkdir installed
	cp "$SRCDIR/bin/bufsuper" installed
	ln -s installed/bufsuper link
	for program in bufctl bgwriter; do
		printf '#!/bin/bash\ntouch %q.ran\nexec %q "$@"\n' "$program" "$(type -P $program)" \
			>"installed/$program"
		chmod +x "installed/$program"
	done
	./link "$POOL" --size 1M --once -- bash -c 'until [ -e bgwriter.ran ]; do sleep 0.05; done'
	[ -e bufctl.ran ]
}
