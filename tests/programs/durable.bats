#!/usr/bin/env bats
# Tests bufbench tpcb --durable, which relies on the log rule, and --journal, on BP_DURABLE.
# shellcheck disable=SC2154 # bats sets $stderr.

load helper
load tools

# result_is FILTER: the audit in $output passed, and jq agrees with the filter.
result_is() {
	json_is ".audit == \"passed\" and .durable and ($1)" <<<"$output"
}

# acknowledged WORKER
acknowledged() {
	od -An -t u8 -j $((64 + 64 * $1)) -N 8 bank/ledger | tr -d ' '
}

has_acknowledged() {
	(($(acknowledged "$1") >= $2))
}

# crash_after COUNT: two lone workers each get so many more done; they die, and the segment is lost.
crash_after() {
	local worker pids=() goals=()

	bufctl create "$POOL" --size 1M
	for worker in 0 1; do
		goals+=($(($(acknowledged $worker) + $1)))
		BUFPOOL_WORKER=$worker bufbench tpcb "$POOL" --dir bank --worker 3>&- &
		pids+=($!)
	done
	for worker in 0 1; do wait_until has_acknowledged $worker "${goals[worker]}"; done
	kill -KILL "${pids[@]}"
	for worker in 0 1; do ends_with 137 "${pids[worker]}"; done
	rm "/dev/shm/bufpool.$POOL"
}

@test "a durable bank gives the same result under kills, in a tiny pool with a tiny log" {
	run -0 bufbench tpcb --dir . --workers 8 --transactions 60 --seed 7 --json
	local total
	total=$(jq .history_total <<<"$output")
	run -0 bufbench tpcb --dir . --workers 8 --transactions 60 --seed 7 --json \
		--durable --log-size 4K --size 64K --page-size 4K --rate 2000 --kill-every 5ms
	result_is ".kills > 0 and .history_records == 480 and .history_total == $total"
	[ -z "$(ls -A)" ]
}

@test "each commit of a lone worker syncs the log, which does not grow" {
	new_pool
	bufbench tpcb --dir bank --init --durable --log-size 16K
	bufctl stat --reset >/dev/null
	bufbench tpcb --dir bank --worker --transactions 200
	stat_is '.fsyncs >= 200'
	[ "$(stat -c %s bank/log)" = 16384 ]
	run -0 bufbench tpcb --dir bank --audit --json --page-size 64K
	result_is '.acknowledged == 200'
}

@test "workers and the audit recover from the loss of the segment" {
	bufbench tpcb --dir bank --init --durable --log-size 64K
	cp bank/log empty-log
	crash_after 20
	# This shows that recovery is needed: without the records, the files do not add up.
	cp -r bank unlogged
	cp empty-log unlogged/log
	refuses 1 'the audit failed' bufbench tpcb --dir unlogged --audit
	crash_after 200
	run -0 bufbench tpcb --dir bank --audit --json
	result_is '.acknowledged >= 440 and .acknowledged == .history_records'
}

@test "recovery ends at a torn record, and never takes up those beyond it" {
	bufbench tpcb --dir bank --init --durable
	cp -r bank torn
	bufbench tpcb --dir bank --workers 1 --transactions 20
	# The data files and the ledger are old; of records 1 to 20, the 11th is torn.
	cp bank/log torn/log
	local first
	first=$(od -An -t u8 -j 16 -N 8 torn/log)
	printf torn | dd of=torn/log bs=1 seek=$((256 * (1 + (first + 10) % 16383) + 40)) conv=notrunc status=none
	run -0 bufbench tpcb --dir torn --workers 1 --transactions 1 --json
	result_is '.history_records == 11'
	run -0 bufbench tpcb --dir torn --audit --json
	result_is '.history_records == 11 and .acknowledged == 11'
}

@test "a missing or damaged log, and wrong usage, are named" {
	refuses 2 'needs --durable' bufbench tpcb --log-size 1M
	refuses 2 'at least 4K' bufbench tpcb --durable --log-size 100
	bufbench tpcb --dir plain --init
	refuses 1 'has no log' bufbench tpcb --dir plain --durable
	mkdir bank
	echo mine >bank/log
	refuses 1 bank/log bufbench tpcb --dir bank --init --durable
	[ "$(ls bank) $(cat bank/log)" = 'log mine' ]
	rm bank/log
	bufbench tpcb --dir bank --init --durable
	refuses 1 'leave out --log-size' bufbench tpcb --dir bank --durable --log-size 8K
	for size in 1M 10; do
		truncate -s $size bank/log
		refuses 1 'bank/log is damaged' bufbench tpcb --dir bank --audit
	done
	rm bank/log
	refuses 1 bank/log bufbench tpcb --dir bank --audit
}

@test "a bank on BP_DURABLE alone passes its audit under kills, and leaves nothing" {
	run -0 bufbench tpcb --dir . --workers 8 --transactions 60 --json \
		--journal --size 256K --page-size 4K --rate 2000 --kill-every 5ms
	result_is '.kills > 0 and .history_records == 480'
	[ -z "$(ls -A)" ]
}

@test "a bank on BP_DURABLE alone outlives its segment" {
	bufbench tpcb --dir bank --init --journal
	crash_after 20
	[ ! -e bank/log ]
	cp -r bank unlogged
	rm unlogged/bufpool.journal
	refuses 1 'the audit failed' bufbench tpcb --dir unlogged --audit
	crash_after 200
	run -0 bufbench tpcb --dir bank --audit --json
	result_is '.acknowledged >= 440 and .acknowledged == .history_records'
}

@test "--journal goes with neither a log nor a plain bank" {
	refuses 2 'does not go with --durable' bufbench tpcb --journal --durable
	bufbench tpcb --dir bank --init
	refuses 1 'has no journal' bufbench tpcb --dir bank --audit --journal
}
