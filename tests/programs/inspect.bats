#!/usr/bin/env bats
# Tests bufctl's views of what is in a pool: files, buffers, who, map and trace.
# shellcheck disable=SC2154 # bats and tools.bash set these variables.

load helper
load tools

setup() {
	common_setup
	new_pool
}

# lists FILTER COMMAND [ARG...]: jq's verdict on the listing's one array.
lists() {
	bufctl "${@:2}" --json | json_is ".[] | $1"
}

blocked_reader() {
	bufctl cat "$1" >/dev/null 3>&- &
	reader=$!
	wait_until lists "any(.pid == $reader and .wait_page == 0)" who
}

@test "files gives the cached share, dirty pages, hits and misses" {
	start_worker dirty a
	truncate -s 64K b
	bufctl prewarm b
	lists 'map(select(.path | endswith("/a"))) ==
		map(select(.cached == 4 and .cached_percent == 100 and .dirty == 4 and
			.misses == 4 and .hits == 0 and .open and .trouble == null))' files
	bufctl cat a >/dev/null
	lists 'map([.cached, .hits]) | sort == [[4, 4], [8, 0]]' files
	bufctl evict b
	lists 'map(.cached_percent) | sort == [0, 100]' files
}

@test "files names a file's trouble" {
	start_worker bad-sync a
	run -0 bufctl files
	[[ $output == *"fsync: Input/output error"*"/a" ]]
}

@test "buffers has a row a buffer, and each filter narrows it" {
	start_worker hold a
	truncate -s 24K b
	bufctl prewarm b
	lists 'map(.buffer) == [range(1; 129)]' buffers
	lists 'length == 7' buffers --used
	lists 'map(.page) | sort == [0, 1, 2]' buffers --file b
	lists 'length == 4 and all(.dirty_for_us > 0)' buffers --dirty
	lists "map([.page, .mode, .holder_pid]) == [[0, \"write\", $worker]]" buffers --held
	lists 'length == 0' buffers --file b --dirty
	lists 'length == 0' buffers --file b --min-hits 1
	bufctl cat b >/dev/null
	bufctl cat b >/dev/null
	lists 'length == 3' buffers --file b --min-hits 1
	refuses 1 "'c' does not exist" bufctl buffers --file c
	touch c
	refuses 1 "'c' is not in the pool" bufctl buffers --file c
	refuses 2 --min-hits bufctl buffers --min-hits many
}

@test "buffers prints one table or document, however many batches it takes" {
	local count

	for count in 1023 1024 1025 2048 3000; do
		bufctl resize "$((count * 8))K" >/dev/null
		lists "map(.buffer) == [range(1; $count + 1)]" buffers
		run -0 bufctl buffers --output buffer,dirty
		((${#lines[@]} == count + 1))
		[[ $(tail -n +2 <<<"$output" | awk '{ print length }' | sort -u | wc -l) == 1 ]]
	done
}

@test "who puts the blocker first, also while it is stopped" {
	truncate -s 8K other
	start_worker dirty other
	start_worker hold a
	blocked_reader a
	kill -STOP "$worker"
	run -0 bufctl who
	[[ ${lines[1]} == *"$worker "*"BLOCKS 1; holds write a:0" ]]
	[[ ${lines[2]} == *"$reader "*"waits "*" for a:0 behind $worker"* ]]
	lists ".[0] | .blocks == 1 and .hits == 1 and .holds == \"write $PWD/a:0\"" who
	kill_job "$worker"
	ends_with 0 "$reader"
}

@test "map draws what is cached and dirty" {
	start_worker dirty a
	truncate -s 16K b
	bufctl prewarm b
	bufctl evict b
	LC_ALL=C run -0 bufctl map
	[[ $output == *"/a"*"100.0% cached, 4 dirty pages"*"cached ####"*"hot    ...."*"dirty  ####"* ]]
	[[ $output != *"$PWD/b"* ]]
	bufctl checkpoint
	bufctl cat a >/dev/null
	LC_ALL=C.UTF-8 run -0 bufctl map a
	[[ $output == *"cached ████"*"hot    ████"*"dirty  ····"* ]]
	LC_ALL=C run -0 bufctl map b
	[[ $output == *"0.0% cached"*"cached .."* ]]
}

@test "map fits a large file in 80x24, and lists its cells" {
	truncate -s 1G big
	bufctl prewarm big
	LC_ALL=C run -0 --keep-empty-lines bufctl map big
	((${#lines[@]} <= 24 && $(grep -v /big <<<"$output" | wc -L) <= 80))
	lists '(map(.pages) | add) == 131072 and .[0].cached > 0 and .[-1].cached == 0' map big
}

@test "a file's name stays text in every view" {
	local name=$'a b\n\e[31m\xff' view

	start_worker hold "$name"
	for view in files buffers "who --output +holds" map; do
		# shellcheck disable=SC2086 # A command and its options.
		run -0 bufctl $view
		[[ $output == *'a b\x0a\x1b[31m\xff'* && $output != *$'\e'* ]]
		lists 'tostring | contains("a b\\n\\u001b[31m\\\\xff")' "${view%% *}"
	done
}

@test "colour is for terminals, and never under NO_COLOR" {
	require script
	start_worker bad-sync a
	for view in files map; do
		[[ $(NO_COLOR='' TERM=xterm script -qec "bufctl $view" /dev/null) == *$'\e['* ]]
		[[ $(NO_COLOR=1 TERM=xterm script -qec "bufctl $view" /dev/null) != *$'\e'* ]]
		[[ $(NO_COLOR='' TERM=xterm bufctl "$view") != *$'\e'* ]]
	done
}

@test "trace records each access, and ends on a signal" {
	truncate -s 16K b
	bufctl trace out 2>err 3>&- &
	tracer=$!
	wait_until test -s out
	refuses 1 "trace" bufctl trace second
	[[ ! -e second ]]
	start_worker dirty a
	bufctl cat b >/dev/null
	kill -TERM "$tracer"
	ends_with 0 "$tracer"
	[[ $(grep -v '^#' out | xargs) == "w 0 0 w 0 1 w 0 2 w 0 3 r 1 0 r 1 1" ]]
	grep -qxF "# file 1: $PWD/b" out
	grep -q "recorded 6 accesses; none were dropped" err
}

@test "bufbench replays a trace, plain or as an LZ4 frame" {
	require lz4
	start_worker churn a
	bufctl trace --count 5000 plain
	bufctl trace --count 5000 packed.lz4
	[[ $(lz4 -dc packed.lz4 | grep -c '^w') == 5000 ]]
	for file in plain packed.lz4; do
		run -0 bufbench replay --size 1M "$file"
		[[ $output == *5000* ]]
	done
	head -c -6 packed.lz4 >cut.lz4
	refuses 1 cut.lz4 bufbench replay --size 1M cut.lz4
}

@test "trace says when accesses were dropped, and a killed one gives way" {
	start_worker churn a
	bufctl trace out 2>err 3>&- &
	tracer=$!
	wait_until test -s out
	kill -STOP "$tracer"
	bufctl stat --reset >/dev/null
	wait_until stat_is '.hits > 1100000'
	kill -CONT "$tracer"
	kill -TERM "$tracer"
	ends_with 0 "$tracer"
	grep -q "more were dropped" err
	grep -q "^# [0-9]* accesses were dropped" out

	bufctl trace killed 3>&- &
	wait_until test -s killed
	kill_job $!
	bufctl trace --duration 10ms >/dev/null
}

@test "trace keeps an existing file, and reports a failed write" {
	start_worker churn a
	echo precious >out
	refuses 1 --overwrite bufctl trace out
	[[ $(<out) == precious ]]
	bufctl trace --overwrite --count 1 out
	grep -q '^w 0' out
	refuses 1 "No space left" bufctl trace /dev/full
}
