#!/usr/bin/env bats
# Tests bufbench's bank and its replay of traces.
# shellcheck disable=SC2154 # bats sets $stderr.

load helper

setup() {
	common_setup
	mkdir tmp
	export TMPDIR=$PWD/tmp
}

# value KEY: its values in the JSON in $output, on one line.
value() {
	sed -n "s/^ *\"$1\": *\"\{0,1\}\([^\",]*\).*/\1/p" <<<"$output" | paste -sd ' '
}

# fails STATUS TEXT ARG...: bufbench exits with STATUS, prints TEXT, and leaves no file.
fails() {
	run "-$1" bufbench "${@:3}"
	[[ $output == *"$2"* ]]
	[ -z "$(ls -A tmp)" ]
}

audit_passed() {
	[ "$(value audit)" = passed ]
	[ "$(value accounts_total)" = "$(value history_total)" ]
	[ "$(value tellers_total)" = "$(value history_total)" ]
	[ "$(value branches_total)" = "$(value history_total)" ]
}

used_bank() {
	bufbench tpcb --dir bank --init
	bufbench tpcb --dir bank --workers 2 --transactions 300 --seed 1 --json >/dev/null
}

# poke FILE OFFSET: overwrites bytes there with standard input.
poke() {
	dd of="$1" bs=1 seek="$2" conv=notrunc status=none
}

pool_of() {
	grep -osm 1 '/dev/shm/bufpool\.bufbench-[0-9a-f]*' "/proc/$1/maps"
}

is_larger() {
	[ "$(stat -c %s "$1")" -gt "$2" ]
}

has_files() {
	[ -n "$(find "$1" -type f)" ]
}

@test "tpcb runs the asked transactions through a small pool, and leaves no file" {
	require jq
	run -0 bufbench tpcb --workers 3 --transactions 2000 --scale 2 --size 1M --json
	audit_passed
	[ "$(value transactions) $(value history_records)" = '6000 6000' ]
	[ "$(value scale) $(value kills)" = '2 0' ]
	[ "$(value evictions)" -gt 1000 ]
	json_is '[.latency_p50_us, .latency_p90_us, .latency_p99_us, .latency_p999_us, .latency_max_us] |
		all(type == "number") and . == sort and last > 0' <<<"$output"
	[ -z "$(ls -A tmp)" ]
}

@test "tpcb gives the same bank for a seed, whatever the pool and the kills" {
	run -0 bufbench tpcb --workers 8 --transactions 300 --seed 7 --json
	local total
	total=$(value history_total)
	run -0 bufbench tpcb --workers 8 --transactions 300 --seed 7 --json \
		--size 128K --page-size 4K --rate 5000 --kill-every 10ms
	audit_passed
	[ "$(value kills)" -gt 0 ]
	[ "$(value history_records) $(value history_total)" = "2400 $total" ]
	run -0 bufbench tpcb --workers 8 --transactions 300 --seed 8 --json
	[ "$(value history_total)" != "$total" ]
}

@test "tpcb passes its audit with 64 busy workers under kills" {
	bufctl create "$POOL" --size 4M
	run -0 bufbench tpcb "$POOL" --workers 64 --duration 2s --kill-every 10ms --json
	audit_passed
	[ "$(value kills)" -gt 0 ]
	[ "$(value transactions)" -gt 0 ]
	bufctl check "$POOL"
}

@test "tpcb passes its audit with 500 workers" {
	run -0 bufbench tpcb --workers 500 --transactions 50 --size 16M --json
	audit_passed
	[ "$(value transactions)" = 25000 ]
}

@test "tpcb finishes when its workers want more pages than the pool has" {
	run -0 bufbench tpcb --workers 32 --transactions 200 --size 128K --json
	audit_passed
	[ "$(value transactions)" = 6400 ]
}

@test "tpcb keeps under --rate, and shows progress on stderr" {
	run -0 --separate-stderr bufbench tpcb --rate 200 --duration 0.5 --progress 100ms --json
	[ "$(value transactions)" -lt 200 ]
	[[ $stderr =~ ^progress:\ [0-9.]+\ s,\ [0-9]+\ tps ]]
}

@test "tpcb replaces a killed worker, and leaves nothing at SIGINT or SIGTERM" {
	for signal in INT TERM; do
		bufbench tpcb --workers 3 --rate 100 --duration 1h --json >out 3>&- &
		local pid=$! status=0
		wait_until has_children $pid 3
		segment=$(pool_of $pid)
		[ -e "$segment" ]
		victim=$(children $pid | head -n 1)
		kill -KILL "$victim"
		wait_until test ! -e "/proc/$victim"
		wait_until has_children $pid 3
		workers=$(children $pid)

		kill -$signal $pid
		wait $pid || status=$?
		[ "$(kill -l $status)" = $signal ]
		for worker in $workers; do has_ended "$worker"; done
		[ ! -e "$segment" ]
		[ -z "$(ls -A tmp)" ]
	done
}

@test "tpcb fails when a worker crashes" {
	ulimit -c 0
	bufbench tpcb --workers 1 --rate 100 --duration 1h 2>err 3>&- &
	local pid=$! status=0
	wait_until has_children $pid 1
	kill -ABRT "$(children $pid)"
	wait $pid || status=$?
	[ $status = 1 ]
	grep 'worker 0 crashed' err
	[ -z "$(ls -A tmp)" ]
}

@test "tpcb works in steps, with lone workers that are killed and stopped" {
	bufctl create "$POOL" --size 2M
	export BUFPOOL_NAME=$POOL
	bufbench tpcb --dir bank --init --scale 2
	BUFPOOL_WORKER=1 bufbench tpcb --dir bank --worker 3>&- &
	local pid=$!
	wait_until is_larger bank/history 16384
	BUFPOOL_WORKER=1 fails 1 'another worker 1' tpcb --dir bank --worker
	fails 1 'stop its workers first' tpcb --dir bank --audit
	BUFPOOL_WORKER=0 bufbench tpcb --dir bank --worker --transactions 100
	kill -KILL $pid
	wait $pid || true

	size=$(stat -c %s bank/history)
	BUFPOOL_WORKER=1 bufbench tpcb --dir bank --worker 3>&- &
	pid=$!
	wait_until is_larger bank/history "$size"
	kill -TERM $pid
	wait $pid

	run -0 bufbench tpcb --dir bank --audit --json
	audit_passed
	[ "$(value acknowledged)" -gt 600 ]
}

@test "tpcb goes on with a kept bank, in pools of any page size" {
	used_bank
	for size in 64K 4K; do
		run -0 bufbench tpcb --dir bank --workers 3 --transactions 500 --page-size $size --json
	done
	audit_passed
	[ "$(value transactions) $(value acknowledged)" = '1500 3600' ]
	fails 1 'has scale 1' tpcb --dir bank --scale 2
}

@test "tpcb --init replaces nothing, and takes back what it made" {
	mkdir bank
	echo mine >bank/history
	fails 1 bank/history tpcb --dir bank --init
	[ "$(ls bank) $(cat bank/history)" = 'history mine' ]
	rm bank/history
	bufbench tpcb --dir bank --init
	fails 1 already tpcb --dir bank --init
	bufbench tpcb --dir bank --audit
}

@test "the audit finds a half-applied transaction" {
	used_bank
	cp bank/tellers old
	bufbench tpcb --dir bank --workers 1 --transactions 1
	cp old bank/tellers
	run -1 --separate-stderr bufbench tpcb --dir bank --audit --json
	[ "$(value audit) $(value bad_rows) $(value lost_transactions)" = 'failed 1 0' ]
	[ "$(value tellers_total)" != "$(value history_total)" ]
	[[ $stderr == *'tellers: row '?' holds'* ]]
}

@test "the audit finds transactions that were lost whole, though the totals agree" {
	used_bank
	mkdir old
	cp bank/{accounts,tellers,branches,history} old
	bufbench tpcb --dir bank --workers 2 --transactions 5
	cp old/* bank
	run -1 --separate-stderr bufbench tpcb --dir bank --audit --json
	[ "$(value audit) $(value bad_rows) $(value lost_transactions)" = 'failed 0 10' ]
	[ "$(value accounts_total)" = "$(value history_total)" ]
	# Later transactions must not hide the lost one from the audit.
	run -1 --separate-stderr bufbench tpcb --dir bank --workers 2 --transactions 20 --json
	[ "$(value lost_transactions)" = 10 ]
}

@test "the audit finds a damaged row, a short file and a repeated record" {
	used_bank
	cp -r bank short
	cp -r bank twice
	printf x | poke bank/accounts 250
	fails 1 'accounts: row 2 is missing or damaged' tpcb --dir bank --audit
	truncate -s 4096 short/accounts
	fails 1 'accounts: row 40 is missing or damaged' tpcb --dir short --audit
	head -c 32 twice/history | poke twice/history 32
	fails 1 'history: bad record at byte 32' tpcb --dir twice --audit
	printf x | poke bank/ledger 0
	fails 1 'ledger is damaged' tpcb --dir bank --audit
}

@test "chaos kills and stops workers, bgwriter and the resizer, and loses nothing" {
	require jq
	# LeakSanitizer complains if a worker is killed while it checks that one's exit.
	ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 BUFPOOL_NAME=$POOL \
		run -0 --separate-stderr bufbench chaos --kills 1000 --seed 7 --json
	audit_passed
	[ "$(value kills) $(value seed) $(value check_problems)" = "1000 7 0" ]
	for key in bgwriter_kills resizer_kills resizes stops transactions evictions compress_hits resumes \
		forks execs exits cancels; do
		[ "$(value $key)" -gt 0 ]
	done
	json_is '0 < .resume_p50_us and .resume_p50_us <= .resume_max_us and .longest_stall_us > 0' <<<"$output"
	[ -z "$stderr" ]
	[ -z "$(ls -A tmp)" ]
}

@test "chaos ends after its duration, and fails if the bank is wrong" {
	used_bank
	printf 'wrong' | poke bank/branches 0
	run -1 --separate-stderr bufbench chaos --dir bank --duration 200ms --json
	[ "$(value audit) $(value bad_rows)" = "failed 1" ]
	fails 2 "unexpected argument 'pool'" chaos pool
	fails 2 "--kills" chaos --kills 0
	fails 2 "--audit" chaos --audit
}

@test "replay counts the misses of each size in one pass" {
	# A loop over 100 sparse pages misses always in 16 buffers, and only at first in 128.
	for _ in 1 2 3; do seq -f '%.0f000000000000' 100; done >loop
	run -0 bufbench replay --policy clock --buffers 16 --size 1M --json <loop
	[ "$(value policy)/$(value buffers)" = 'clock clock/16 128' ]
	[ "$(value accesses)/$(value distinct_pages)" = '300 300/100 100' ]
	[ "$(value misses)/$(value hits)" = '300 100/0 200' ]
	run -0 bufbench replay loop --buffers 128,256 --output buffers,miss_ratio
	[ "$(xargs <<<"$output")" = 'BUFFERS MISS_RATIO 128 0.333333 256 0.333333' ]
	[ -z "$(ls -A tmp)" ]
}

@test "replay --advise sets the other pools' predictions beside each pool" {
	require jq
	awk 'BEGIN { for (i = 0; i < 20000; i++) { x = (x * 75 + 74) % 65537; print x % 1000 } }' >trace
	run -0 bufbench replay trace --advise --buffers 256,512 --policy density,clock --json
	[ "$(value buffers)/$(value adviser_buffers)" = '256 256 512 512/512 512 256 256' ]
	json_is 'all(.replay[]; .miss_ratio > 0.4 and (.predicted_miss_ratio - .miss_ratio | fabs) < 0.03)' <<<"$output"
	run -0 --separate-stderr bufbench replay trace --advise --buffers 256,300
	[[ ${lines[0]} == *PREDICTED_MISS_RATIO* && ${#lines[@]} == 3 ]]
	[[ $stderr == *"no prediction for 2 MiB"* ]]
	[ -z "$(ls -A tmp)" ]
}

@test "replay tells files apart, and writes from reads" {
	printf '%s\n' 5 'r 0 5' 'w 1 5' 'w 0 5' 'r 1 18446744073709551615' >trace
	run -0 bufbench replay trace --buffers 16 --json
	[ "$(value misses) $(value hits) $(value write_accesses)" = '3 2 2' ]
	run -0 bufbench replay trace --buffers 16 --json --read-only
	[ "$(value misses) $(value hits) $(value write_accesses)" = '3 2 0' ]
}

@test "replay prefers clean victims only when asked, and defaults to density" {
	awk 'BEGIN { for (i = 0; i < 20000; i++) {
		x = (x * 75 + 74) % 65537; print (x % 200 < 40 ? "w" : "r"), 0, x % 200 } }' >trace
	run -0 bufbench replay trace --buffers 64 --json --read-only
	local misses
	misses=$(value misses)
	[ "$(value policy)" = density ]
	run -0 bufbench replay trace --buffers 64 --json
	[ "$(value misses)" = "$misses" ]
	run -0 bufbench replay trace --buffers 64 --json --clean-preference 1000
	[ "$(value misses)" != "$misses" ]
	fails 2 --clean-preference replay trace --buffers 64 --clean-preference 99999999
}

@test "replay goes past the end of its first data file" {
	run -0 bufbench replay --buffers 16 --page-size 4K --json < <(seq 262150; echo 262150)
	[ "$(value misses) $(value hits)" = '262150 1' ]
}

@test "replay reads traces as people save them" {
	printf 'r 1 2\nw 1 3\nr 1 2\n' >clean
	run -0 bufbench replay clean --buffers 16 --json
	local expected=$output
	for text in 'r 1 2\r\nw 1 3\r\nr 1 2\r\n' 'r 1 2\rw 1 3\rr 1 2' \
		'\xef\xbb\xbfop,file,page\nR,1,2\nW, 1, 3\n,,\nR,1,2,\n' \
		'# note\n\n Op\tFile\tPage\nr\t1\t2 \n  w  1  3 # note\n\nr 1 02\n' \
		'"r";"1";"2"\n"w";"1";"3"\n"r";"1";"2"\n' \
		"#$(seq -s ' ' 1000)\nr 1 2\nw 1 3\nr 1 2\n"; do
		run -0 bufbench replay - --buffers 16 --json < <(printf %b "$text")
		[ "$output" = "$expected" ]
	done
}

@test "replay names the line of anything else" {
	require gzip
	for line in 'x 1 2' 'r 1' 'r 1 2 3' 'r,,2' 'r 1,234' '1,234' -1 1.5 1e3 0x10 '1#2' page \
		18446744073709551616 '1\0' "$(printf %01000d 1)"; do
		printf '1\r\n\r\n%b\n2\n' "$line" >trace
		fails 1 'trace: line 3: ' replay trace --buffers 16
	done
	echo 'r file page' >trace
	fails 1 'trace: line 1: ' replay trace --buffers 16
	echo 1 | gzip >trace
	fails 1 'gzip -dc FILE | bufbench replay' replay trace --buffers 16
	fails 1 'no accesses' replay /dev/null --buffers 16
	fails 1 'Is a directory' replay . --buffers 16
	fails 2 'is empty' replay --buffers 16 --dir '' <<<1
	fails 1 'cannot open missing' replay missing --buffers 16
}

@test "replay leaves nothing when interrupted" {
	mkfifo pipe
	bufbench replay pipe --buffers 16 3>&- &
	local pid=$! status=0
	exec 7>pipe
	echo 'w 1 1' >&7
	wait_until has_files tmp
	segment=$(pool_of $pid)
	kill -INT $pid
	exec 7>&-
	wait $pid || status=$?
	[ $status = 130 ]
	[ ! -e "$segment" ]
	[ -z "$(ls -A tmp)" ]
}

@test "wrong usage and missing things are named" {
	fails 2 "unknown command 'nope'" nope
	fails 2 --workers tpcb --workers 0
	fails 2 --duration tpcb --duration 0
	fails 2 '--init needs --dir' tpcb --init
	fails 2 '--init does not go with --audit' tpcb --dir bank --init --audit
	fails 2 '--worker needs a pool' tpcb --dir bank --worker
	BUFPOOL_WORKER=x fails 2 BUFPOOL_WORKER tpcb "$POOL" --dir bank --worker
	fails 2 'private pool' tpcb "$POOL" --size 1M
	fails 1 "$POOL" tpcb "$POOL"
	fails 1 'no bank in bank' tpcb --dir bank --audit
	fails 1 'cannot make a folder in missing' tpcb --dir missing
	fails 2 '--size or --buffers' replay /dev/null
	fails 2 thousands replay /dev/null --buffers 20,048
	fails 2 nope replay /dev/null --buffers 16 --policy clock,nope
}

@test "a failed write to stdout is an error" {
	run -1 bash -c 'echo 1 | bufbench replay --buffers 16 >/dev/full'
	[[ $output == *'standard output'* ]]
}
