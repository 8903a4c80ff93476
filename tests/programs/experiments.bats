#!/usr/bin/env bats
# Runs the experiments at their quick scale. Only counts are asserted, never times.
# shellcheck disable=SC2154 # bats sets $stderr.

load helper

setup() {
	common_setup
	mkdir tmp
	export TMPDIR=$PWD/tmp
}

# measure NAME [OPTION...]: leaves the JSON in $output, and no file.
measure() {
	run -0 --separate-stderr bufbench experiment "$@" --quick --json
	[ -z "$(ls -A tmp)" ]
}

# rows COUNT WHERE CLAIM: so many rows without BP_DIRECT match WHERE, and CLAIM holds for all that
# match, with or without it. Both are awk, on the keys of a row; a null fails a claim that names it.
rows() {
	local keys assign="" key

	keys=$(sed -n 's/^ *"\([a-z_]*\)": [^[].*/\1/p' <<<"$output" | sort -u)
	# To awk, a key that is not there would be 0.
	while read -r key; do
		grep -qx "$key" <<<"$keys" || { echo "no key $key" && false; }
	done < <(grep -oE '"[^"]*"|[a-z_]+' <<<"$2 $3" | grep -v '"')
	for key in $keys; do
		assign+="$key = row[\"$key\"]; "
		if grep -qw "$key" <<<"$3"; then
			assign+="if ($key == \"null\") missing = 1; "
		fi
	done
	tr -d '",:' <<<"$output" | awk "
		NF == 2 { row[\$1] = \$2; line = line \" \" \$1 \"=\" \$2 }
		/}/ && line {
			missing = 0; $assign
			if ($2) {
				found += direct != \"true\"
				if (missing || !($3)) { print \"wrong:\" line; failed = 1 }
			}
			line = \"\"
		}
		END { if (found != $1) print found + 0 \" rows\"; exit failed || found != $1 }"
}

@test "commit: a sync is one fsync in any pool, and committers share them" {
	measure commit
	rows 6 'part == "size" && fsync == "false"' 'fsyncs == 0 && row_us > 0'
	rows 6 'part == "size" && fsync == "true"' 'fsyncs == commits && relative > 0'
	rows 1 'part == "group" && processes == 1' 'fsyncs == commits'
	# How many commits share an fsync depends on how long the disk takes.
	rows 1 'part == "group" && processes == 16' 'commits == 256 && fsyncs > 0 && fsyncs <= commits'
}

@test "length: appenders never get the same page" {
	measure length --part append
	rows 3 1 'pages == 512 && repeated_pages == 0 && wrong_lengths == 0'
}

@test "length: asking makes no system call" {
	measure length --part ask
	rows 3 1 'wrong_lengths == 0'
	[[ $output != *'"system_calls": null'* ]] || skip "seccomp filters are not allowed"
	rows 1 'method == "bp_size"' 'system_calls == 0'
	rows 2 'method != "bp_size"' 'system_calls == calls'
}

@test "indexes: every policy runs with and without the preference for clean victims" {
	measure indexes
	for policy in density clock lru lru2; do
		rows 2 "policy == \"$policy\" && clean_preference == 0" 'reads > 0 && writes > 0'
		rows 8 "policy == \"$policy\" && clean_preference > 0" 'reads > 0 && cpu_seconds >= 0'
	done
	# The leaves are eleven times the pool, and each is changed.
	rows 20 'part == "update"' 'reads > 15 * rows && writes > 15 * rows'
	rows 20 'part == "mixed"' 'writes < 6 * rows'
}

@test "ring: a scan reads each page once, in large pieces, and recycles its ring" {
	measure ring --part sweep
	rows 7 1 'reads == pages && read_calls <= pages / 2'
	rows 1 'ring == "0"' 'ring_reuses == 0'
	rows 6 'ring != "0"' 'ring_reuses > 0.9 * pages'
	measure ring --part speed
	rows 2 1 'pages == 5120 && relative > 0'
}

@test "ring: a bulk load and a vacuum write each page once, in large pieces" {
	measure ring --part load
	rows 5 1 'reads == 0 && writes == pages'
	rows 1 'ring == "auto"' 'write_calls <= pages / 8 && ring_reuses > 0'
	measure ring --part vacuum
	rows 5 1 'writes == pages'
	rows 1 'ring == "auto"' 'write_calls <= pages / 8 && ring_reuses > 0'
}

@test "ring: log syncs that a ring forces are counted, and make it grow" {
	measure ring --part log
	rows 1 'ring == "0"' 'ring_log_syncs == 0 && log_syncs > 0'
	rows 1 'ring == "8"' 'ring_log_syncs > 0 && ring_log_syncs <= log_syncs'
	rows 1 'ring == "auto"' 'ring_growths > 0 && ring_log_syncs < pages / 64'
}

@test "ring: four staggered scans read at most 1.5 times what one does" {
	measure ring --part together
	rows 1 'method == "alone"' 'reads == 5120 && scans_joined == 0'
	rows 1 'method == "in-order"' 'scans_joined == 0'
	# How well processes keep together is up to the scheduler.
	rows 1 'method == "in-turns"' 'scans_joined == 3 && relative <= 1.5'
}

@test "ring: a hot set keeps 99% of its hits during a scan" {
	# This runs at full scale, as filling the ring may cost as many hot pages, however short the scan.
	run -0 bufbench experiment ring --part hot --json
	rows 4 'ring != "0"' 'hit_percent >= 99'
	rows 1 'ring == "0" && policy == "clock"' 'hit_percent < 90'
}

@test "challenge: the small pool writes a page for most transactions, the large one none" {
	measure challenge
	rows 2 1 'transactions == 2000 && checkpoints_timed + checkpoints_req + buffers_checkpoint == 0'
	rows 1 'size_bytes < 2^21' 'writes_per_transaction > 0.5 && buffers_alloc > 1000'
	rows 1 'size_bytes > 2^24' 'writes_per_transaction < 0.1 && buffers_backend == 0'
}

@test "writer: without a background writer the workers write everything" {
	measure writer
	rows 1 'bgwriter == "false"' 'backend_percent == 100 && buffers_clean == 0'
	rows 2 'bgwriter == "true"' 'writes > 1000 && backend_percent <= 100'
}

@test "cliff: hits fall in a slope" {
	measure cliff
	rows 20 'part == "slope"' 'hits + misses == 2 * 128 * processes'
	# These sizes match the published 256, 448 and 576 MB or more, for 10 processes instead of 500.
	rows 2 'policy == "density" && size_bytes == 655 * 8192' 'hit_percent >= 40'
	rows 2 'policy == "density" && size_bytes == 1146 * 8192' 'hit_percent >= 75'
	rows 6 'size_bytes >= 1474 * 8192' 'misses == 0'
}

@test "compress: the tier holds what the same memory in buffers cannot" {
	yes "a line that compresses well" | head -c 3M >text
	measure compress text
	rows 3 'compress_bytes == 0' 'compress_hits == 0 && hits + reads == 1000'
	rows 1 'compress_bytes == 0 && memory_percent == 50' 'reads > 300'
	rows 3 'compress_bytes > 0' 'reads < 50 && compress_ratio > 10'
	rows 2 'memory_percent == 50' 'size_bytes + compress_bytes == 1.5 * 2^20'
	run -2 bufbench experiment compress
	run -1 bufbench experiment compress missing
	[[ $output == *"cannot open missing"* ]]
	run -1 bufbench experiment compress /dev/null
	[[ $output == *"too short"* ]]
	[ -z "$(ls -A tmp)" ]
}

@test "resize: a worker's pages stay, and a grown pool holds as much as a new one" {
	measure resize
	rows 1 'method == "grow"' 'size_bytes > 8 * from_bytes && misses == 0'
	# Of its 102 pages, some may be missed while they move.
	rows 1 'method == "shrink"' 'from_bytes > 8 * size_bytes && misses < 100'
	rows 2 'part == "live"' 'gets_per_second > 0 && rate_percent >= 0 && longest_pause_us >= 0'
	rows 1 'method == "grown"' 'size_bytes == 100 * from_bytes'
	rows 2 'part == "grown"' 'hits == 50000 && misses == 0 && relative > 0'
}

@test "advice: it watches the hits that it is timed on, and its predictions come true" {
	measure advice
	rows 3 'part == "cost"' 'calls == 50000 && watched_gets > 10000 && off_ns > 0 && on_ns > 0'
	rows 3 'part == "challenge"' 'error_points > -3 && error_points < 3'
	rows 7 'part == "cliff"' 'error_points > -3 && error_points < 3'
	rows 5 'part == "cliff" && size_bytes < 4000 * 8192' 'miss_ratio > 0.2'
}

@test "people get a table and a progress line, and on a terminal bars" {
	run -0 --separate-stderr bufbench experiment ring --part hot --quick
	[ "$stderr" = "progress: ring hot" ]
	[[ ${lines[1]} == RING*HIT_PERCENT ]]
	require script
	LC_ALL=C run -0 script -qec 'bufbench experiment ring --part hot --quick' /dev/null </dev/null
	[[ $output == *"progress: ring hot, 50%"*"####################"* ]]
}

@test "wrong usage and a missing folder are refused" {
	run -2 bufbench experiment
	run -2 bufbench experiment rink
	[[ $output == *"unknown experiment 'rink'"* ]]
	run -2 bufbench experiment ring cliff
	run -2 bufbench experiment ring --part slope
	[[ $output == *"ring has no part 'slope'"* ]]
	run -1 bufbench experiment ring --dir missing
	[[ $output == *"cannot make a folder in missing"* ]]
	[ -z "$(ls -A tmp)" ]
}

@test "an interrupted experiment leaves nothing" {
	bufbench experiment ring --json >result &
	wait_until compgen -G 'tmp/*/large'
	kill -TERM $!
	status=0
	wait $! || status=$?
	[ "$status" = 143 ]
	[ ! -s result ]
	[ -z "$(ls -A tmp)" ]
}
