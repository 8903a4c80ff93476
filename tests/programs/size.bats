#!/usr/bin/env bats
# Tests the commands for a pool's size: bufctl resize, advise and autosize.
# shellcheck disable=SC2154 # bats sets $stderr, and tools.bash $worker.

load helper
load tools

# The worker holds a page in one of the last buffers.
hold_on_top() {
	new_pool
	truncate -s $((120 * 8192)) filler
	bufctl prewarm filler
	start_worker hold data
}

start_bgwriter() {
	bgwriter 3>&- &
	wait_until stat_is .bgwriter
}

@test "resize takes sizes, changes and percentages" {
	new_pool --max-size 8M
	run -0 bufctl resize "$POOL" 2M
	[[ $output == "$POOL: resized from 1"*" MiB to 2"*" MiB" ]]
	for step in +1M:3072 -512K:2560 -50%:1280 +100%:2560 128K:128; do
		bufctl resize "${step%:*}"
		stat_is ".size_bytes == ${step#*:} * 1024"
	done
	refuses 1 "--max-size" bufctl resize 9M
	refuses 1 "16 buffers" bufctl resize -8K
	refuses 2 "SIZE" bufctl resize "$POOL" +much
	refuses 2 "SIZE" bufctl resize
	stat_is '.buffers == 16 and .resizes == 6'
}

@test "resize --compress sizes the tier, alone or with the pool" {
	new_pool
	bufctl resize --compress 512K
	stat_is '.compress_bytes == 524288 and .buffers == 128'
	refuses 2 "--compress" bufctl resize 2M --compress some
	stat_is '.buffers == 128'
	bufctl resize 2M --compress 0
	stat_is '.compress_bytes == 0 and .buffers == 256'
}

@test "a waiting resize names the holder, and obeys --timeout and Ctrl-C" {
	hold_on_top
	refuses 1 "held by process $worker" bufctl resize 128K --timeout 10ms
	stat_is '.buffers == 128'
	bufctl resize 128K 2>log 3>&- &
	resizer=$!
	wait_until grep -q "page 0 of .*/data, held by process $worker" log
	refuses 1 "process $resizer is resizing" bufctl resize 2M
	kill -INT "$resizer"
	ends_with 1 "$resizer"
	grep cancelled log
	stat_is '.buffers == 128'
	kill_job "$worker"
	bufctl resize 128K
	bufctl check
}

@test "advise says what it lacks, then draws the curve" {
	new_pool
	refuses 1 "bgwriter" bufctl advise
	start_bgwriter
	refuses 1 "too little traffic" bufctl advise --json
	start_worker churn data
	wait_until bufctl advise
	kill_job "$worker"
	run -0 bufctl advise
	[[ $output == *now*"of gets"* || $output == *now*Keep* ]]
	bufctl advise --json | json_is '.advice |
		.[0].size_bytes == 131072 and .[-1].size_bytes == 8388608 and
		all(.miss_ratio | type == "number" and . < 0.01) and
		map(select(.current).size_bytes) == [1048576] and
		(map(select(.recommended)) | length == 1)'
}

@test "bgwriter brings the pool within the bounds of autosize" {
	new_pool
	for bad in 2M 2M..1M 1M.. 0..0; do
		run -2 bufctl set autosize "$bad"
	done
	start_bgwriter
	bufctl set autosize_delay 0
	bufctl set autosize 2M..4M
	wait_until stat_is '.buffers == 256'
	bufctl set autosize off
	bufctl get autosize_max --json | json_is '.settings[0].value == 0'
}
