#!/usr/bin/env bats
# Tests warm restart, through bufctl, bgwriter and bufsuper.
# shellcheck disable=SC2154 # bats sets $stderr.

load helper
load tools

# warm_file NAME PAGES
warm_file() {
	head -c "$(($2 * 8192))" /dev/urandom >"$1"
	bufctl prewarm -- "$1"
}

restart_pool() {
	bufctl remove
	new_pool
}

@test "save, load, prewarm and evict report what they did" {
	new_pool
	run -0 warm_file data 16
	[ "$output" = "data: loaded 16 pages (128 KiB)" ]
	warm_file $'gone\e[1m' 1
	run -0 bufctl save list
	[ "$output" = "list: listed 17 pages (136 KiB)" ]
	restart_pool
	rm gone*
	run -0 --separate-stderr bufctl load "$POOL" list
	[ "$output" = "list: loaded 16 pages (128 KiB); skipped 1 file" ]
	[[ $stderr == *'gone\x1b[1m: No such file'* ]]
	bufctl cat data | cmp - data
	stat_is '.misses == 0 and .reads == 16'
	run -0 bufctl evict data
	[ "$output" = "data: evicted 16 pages (128 KiB)" ]
	stat_is '.used == 0'
}

@test "evict tells of a held page, and prewarm takes a file's flags" {
	new_pool
	start_worker hold data
	run -0 bufctl evict data
	[[ $output == *"; passed over 1 held page" ]]
	head -c 16384 /dev/zero >summed
	bufctl prewarm --checksum summed
	bufctl files --json | json_is '.files[] | select(.path | endswith("summed")) | .checksum'
}

@test "bad lists and paths are refused" {
	new_pool
	warm_file data 4
	bufctl save list
	head -c -3 list >short
	refuses 1 "cut short" bufctl load short
	refuses 1 "not a page list" bufctl load data
	refuses 1 "is a data file" bufctl save data
	for command in save load prewarm evict; do
		refuses 1 "No such file" bufctl "$command" missing/file
		refuses 1 "is a directory" bufctl "$command" .
		refuses 2 "is missing" bufctl "$command"
		documents_options bufctl.1 bufctl "$command"
	done
}

@test "an idle bgwriter saves on its timer, again and again" {
	new_pool
	bgwriter --checkpoint-interval 0 --save list --save-interval 50ms 3>&- &
	for _ in 1 2 3; do
		wait_until test -e list
		rm list
	done
}

@test "bgwriter saves at SIGTERM, and fails if it cannot" {
	new_pool
	warm_file data 5
	for case in "0 list" "1 missing/list"; do
		: >log
		bgwriter --save "${case#* }" --save-interval 0 2>log 3>&- &
		wait_until grep -q serving log
		kill -TERM $!
		ends_with "${case% *}" $!
	done
	grep 'last save failed' log
	restart_pool
	bufctl load list
	stat_is '.used == 5'
	refuses 2 "needs --save" bgwriter --save-interval 1s
	refuses 2 "invalid --save-interval" bgwriter --save list --save-interval often
}

# supervise COMMAND: runs it once its bgwriter is up.
supervise() {
	bufsuper "$POOL" --size 1M --once --warm=-list -- bash -c \
		"until bufctl stat --json | jq -es '.[0].bgwriter' >/dev/null; do sleep 0.05; done; $1" 3>&-
}

@test "bufsuper carries the cache over a restart, and starts despite a bad list" {
	head -c 40960 /dev/urandom >data
	run -0 supervise 'bufctl prewarm data'
	[[ $output == *"nothing to load"* ]]
	run ! pool_exists
	supervise 'bufctl stat --json | jq -es ".[0].used == 5"'
	truncate -s -1 ./-list
	run -0 supervise 'bufctl stat --json | jq -es ".[0].used == 0"'
	[[ $output == *"cut short"*"going on without it"* ]]
	refuses 2 "needs --warm" bufsuper "$POOL" --size 1M --save-interval 1s -- true
	refuses 2 "invalid --save-interval" bufsuper "$POOL" --warm x --save-interval often -- true
}

@test "bufsuper leaves a warm pool as it is" {
	new_pool
	warm_file old 3
	bufctl save -- -list
	bufctl evict old
	warm_file new 2
	supervise true
	stat_is '.used == 2'
}
