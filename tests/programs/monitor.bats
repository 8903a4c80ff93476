#!/usr/bin/env bats
# Tests bufctl as an operator uses it at a terminal: stat, top, metrics and completion.
# shellcheck disable=SC2154 # bats and tools.bash set these variables.

load helper
load tools

ODD_NAME=$'a "b"\\c\n\e[31m\xff'

setup() {
	common_setup
	new_pool
}

teardown() {
	close_screens
	common_teardown
}

warns() {
	bufctl stat | grep -qE "^warning: .*$1"
}

@test "a sound pool has no warning, and one without bgwriter has that one" {
	run -0 bufctl stat
	[[ ${lines[-1]} == "warning: no bgwriter"* && ${lines[-2]} != warning* ]]
	bufctl stat --json | json_is '.bgwriter == false'
	bgwriter 3>&- &
	wait_until stat_is .bgwriter
	run ! warns ''
}

@test "stat warns of a failed fsync, and of pages that cannot be written" {
	start_worker bad-sync a
	warns 'fsync failed on 1 file'
	run ! warns 'cannot be written'
	leave_dirty b
	mv b away
	run -1 bufctl checkpoint
	warns '4 dirty pages cannot be written'
}

@test "stat, files and metrics tell of doubtful pages, until they are kept" {
	leave_doubtful a
	for command in stat files; do
		bufctl "$command" | grep "^warning: 4 changed pages wait for 'bufctl keep' or 'bufctl discard': the modification time of .*/a changed"
	done
	stat_is '.doubtful == 4'
	bufctl files --json | json_is '.files[0] | .doubtful and .trouble == "doubtful"'
	bufctl metrics >exported
	grep -E '^bufpool_doubtful\{.*\} 4$' exported
	grep -E '^bufpool_file_doubtful_pages\{.*/a"\} 4$' exported
	grep '^# HELP bufpool_file_doubtful_pages .*bufctl keep.*bufctl discard.*modification time' exported
	bufctl keep a
	run ! warns 'keep'
	run -0 bufctl files
	[ "${#lines[@]}" = 2 ]
	bufctl metrics | grep -E '^bufpool_file_doubtful_pages\{.*/a"\} 0$'
}

@test "top warns of doubtful pages" {
	require tmux
	leave_doubtful a
	start_top 80 24
	wait_until shows "! 4 changed pages wait for 'bufctl keep' or 'bufctl discard'"
}

@test "stat warns of workers who do the writing, until a reset" {
	bufbench tpcb --dir bank --init
	bufbench tpcb --dir bank --worker 3>&- &
	bank=$!
	wait_until warns 'workers did [0-9]+% of the writing'
	kill_job "$bank"
	bufctl stat --reset
	run ! warns 'workers did'
}

@test "stat warns of a long wait, and names who is in the way" {
	start_worker hold "$ODD_NAME"
	kill -STOP "$worker"
	bufctl cat "$ODD_NAME" >/dev/null 3>&- &
	wait_until warns "pid $! has waited .* behind pid $worker for page 0 of .*x0a.x1b.31m.xff"
	bufctl metrics | grep -E '^bufpool_longest_wait_seconds.* [1-9][0-9]*\.[0-9]{6}$'
}

@test "stat --output picks statistics" {
	start_worker dirty a
	[ "$(bufctl stat --output dirty,policy --no-headings | xargs)" = "4 density" ]
	[ "$(bufctl stat --output dirty,size --json | jq -c .)" = '{"dirty":4,"size_bytes":1048576}' ]
	refuses 2 "unknown column 'dirt'" bufctl stat --output dirt
}

@test "stat --interval gives rates, not totals" {
	start_worker churn a
	bufctl stat --interval 50ms --json >rates 3>&- &
	wait_until grep -q '"hit_percent": 100.0,' rates
	kill_job "$worker"
	wait_until grep -q '"hits_per_second": 0,"misses_per_second": 0,"hit_percent": null,.*"used": 4,' rates
	run -0 bufctl stat --interval 10ms --count 3
	[[ ${#lines[@]} == 4 && ${lines[0]} == TIME*HITS/S*MISSES/S*DIRTY* && ${#lines[0]} -le 80 ]]
	[ "${#lines[0]}" = "${#lines[3]}" ]
	[ "$(bufctl stat --interval 10ms --count 2 --output used --no-headings | xargs)" = "4 4" ]
	refuses 2 "--count needs --interval" bufctl stat --count 1
	refuses 2 "from 10ms" bufctl stat --interval 0
	refuses 2 "--interval or --reset" bufctl stat --interval 1 --reset
}

@test "the lines of stat --interval stay under their headings when work begins" {
	bufctl stat --interval 20ms --output hits,misses,threads >rates 3>&- &
	wait_until test -s rates
	start_worker churn a
	wait_until grep -qE '^ *[0-9]{5}' rates
	kill_job "$worker"
	[ "$(awk '{ print length }' rates | sort -u | wc -l)" = 1 ]
}

@test "watching does not keep a pool in use, and ends when it is gone" {
	bufctl stat --interval 200ms >rates 2>error 3>&- &
	wait_until test -s rates
	wait_until bufctl remove
	ends_with 1 $!
	grep -E "no pool|being removed" error
}

@test "rates start afresh in a new pool of the same name" {
	start_worker dirty a
	bufctl stat --interval 1s --json >rates 3>&- &
	watcher=$!
	wait_until test -s rates
	kill -STOP "$watcher"
	kill_job "$worker"
	bufctl remove --force
	new_pool
	start_worker dirty b
	start_worker dirty b
	kill -CONT "$watcher"
	wait_until grep -q '"used": 4,"dirty": 4,"threads": 2' rates
	grep '"hit_percent": 50.0,' rates
}

@test "a full disk is named, whatever was being printed" {
	start_worker dirty a
	for command in "stat --interval 10ms" stat metrics buffers check "cat a"; do
		refuses 1 "standard output: No space left" bash -c "bufctl $command >/dev/full"
	done
}

@test "metrics pass promtool, whatever the files are called" {
	require promtool
	start_worker dirty "$ODD_NAME"
	start_worker dirty 'b\xff'
	start_worker dirty $'b\xff'
	start_worker dirty c
	bufctl copy - c </dev/null
	bufctl metrics >text
	promtool check metrics <text
	grep -Fx "bufpool_size_bytes{pool=\"$POOL\"} 1048576" text
	grep -Fx "bufpool_misses_total{pool=\"$POOL\"} $(bufctl stat --json | jq .misses)" text
	grep -Fx "bufpool_file_dirty_pages{pool=\"$POOL\",path=\"$PWD"'/a \"b\"\\c\\x0a\\x1b[31m\\xff"} 4' text
	[ -z "$(sed -n '/^#/!s/ [^ ]*$//p' text | sort | uniq -d)" ]
}

@test "metrics replace their own file in one step, and no other" {
	require promtool
	umask 022
	bufctl metrics "$POOL" pool.prom
	before=$(stat -c %i pool.prom)
	ln pool.prom old
	bufctl metrics pool.prom
	[[ $(stat -c %i pool.prom) != "$before" && $(stat -c %a pool.prom) == 644 ]]
	promtool check metrics <pool.prom
	echo precious >data
	refuses 1 "--overwrite" bufctl metrics data
	refuses 1 "No such file" bufctl metrics missing/pool.prom
	[[ $(<data) == precious && $(echo *) == "data old pool.prom" ]]
	bufctl metrics --overwrite data
	grep -q '^bufpool_info{.*policy="density"} 1$' data
	(umask 077 && bufctl metrics pool.prom)
	[ "$(stat -c %a pool.prom)" = 644 ]
	bufctl metrics "$(printf 'x%.0s' {1..255})"
}

@test "neither metrics nor a trace replaces a file that is in use" {
	start_worker dirty open
	leave_dirty dirty
	ln -s open link
	for file in open dirty link; do
		refuses 1 "in use" bufctl metrics --overwrite "$file"
		refuses 1 "in use" bufctl trace --overwrite --duration 1ms "$file"
	done
	bufctl checkpoint
	is_filled open
	is_filled dirty
}

@test "top shows rates, files and workers, the blocker first, and q ends it" {
	require tmux
	start_worker churn $'busy\e[2J'
	start_top 80 24
	wait_until shows 'hit ratio 100.0%'
	wait_until shows 'Hit ratio .*█$'
	wait_until shows 'busy.x1b.2J$'
	wait_until shows 'bgwriter +not running'
	start_worker hold held
	bufctl cat held >/dev/null 3>&- &
	wait_until shows " $worker .*BLOCKS"
	screen capture-pane -p | grep -A 1 WORKER | grep BLOCKS
	screen capture-pane -pe | grep -qE $'\e\\[3[1-3]m'
	screen resize-window -x 12 -y 3
	screen resize-window -x 200 -y 50
	wait_until shows "$PWD/held"
	screen send-keys q
	wait_until shows 'ended with 0'
}

@test "top obeys NO_COLOR and the locale, and wants a terminal" {
	require tmux
	refuses 1 "needs a terminal" bufctl top
	start_worker churn a
	start_top 80 24 NO_COLOR=1 LC_ALL=C
	wait_until shows 'Hit ratio .*#$'
	run ! grep -E $'\e\\[3[0-7]m' <(screen capture-pane -pe)
	bufctl remove --force
	wait_until shows 'ended with 1'
	shows 'no pool'
}

@test "top keeps its lists on a low screen, and refuses a terminal that cannot draw" {
	require tmux
	start_worker dirty a
	start_top 60 12
	wait_until shows " $worker "
	screen new-window env "PATH=$PATH" TERM=dumb bash -c 'bufctl top; read -r'
	wait_until shows 'cannot move its cursor'
}

@test "top ends when the terminal of its input or its output goes, even without a signal" {
	require tmux
	for lost in 0 1; do
		screen new-session -d -s "${lost}0" sleep 1000
		screen new-session -d -s "${lost}1" sleep 1000
		input=$(screen display-message -p -t "${lost}0:" '#{pane_tty}')
		drawn=$(screen display-message -p -t "${lost}1:" '#{pane_tty}')
		TERM=vt100 bufctl top <"$input" >"$drawn" 3>&- &
		top=$!
		wait_until eval "screen capture-pane -p -t ${lost}1: | grep -q Buffers"
		screen kill-session -t "$lost$lost:"
		wait_until has_ended "$top"
	done
}

@test "rename stores the file, and leaves a reader of the old one alone" {
	leave_dirty fresh
	start_worker churn live
	bufctl rename fresh live
	is_filled live
	[ ! -e fresh ]
	bufctl files --json | json_is '.files | map(.unlinked) | sort == [false, true]'
	run ! has_ended "$worker"
	refuses 1 "No such file" bufctl rename fresh live
	mkdir folder
	refuses 1 "directory" bufctl rename live folder
	ln -s live link
	refuses 1 "same file" bufctl rename link live
	is_filled live
}

@test "a mistyped command gets a suggestion" {
	for pair in stta:stat stats:stat chekpoint:checkpoint buf:buffers RESIZE:resize; do
		refuses 2 "did you mean '${pair#*:}'?" bufctl "${pair%:*}"
	done
	refuses 2 "did you mean 'replay'?" bufbench repaly
	refuses 2 "did you mean 'cliff'?" bufbench experiment clif
	for word in frobnicate "" "$(printf 'x%.0s' {1..100})"; do
		refuses 2 "unknown command" bufctl "$word"
		[[ $stderr != *"did you mean"* ]]
	done
}

# completes EXPECTED WORD...
completes() {
	COMP_WORDS=(bufctl "${@:2}") COMP_CWORD=$(($# - 1))
	_bufctl bufctl "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
	[[ ${COMPREPLY[*]} == "$1" ]] || { echo "${*:2}: ${COMPREPLY[*]}" && false; }
}

@test "bash completes commands, options, columns, pools, settings and files" {
	# shellcheck source=/dev/null
	source "$SRCDIR/bin/bufctl/completion/bufctl"
	unset BUFPOOL_NAME
	# shellcheck disable=SC2016
	touch 'data $(touch run)'
	completes "checkpoint check" che
	completes "--interval" top --i
	completes "lru lru2" create --policy = l
	completes "+pid,hits" who --output +pid,hi
	completes "$POOL" cat --timeout 1s "$POOL"
	completes "checkpoint_interval checkpoint_spread" set "$POOL" checkp
	completes "$(echo data*)" cat "$POOL" da
	completes "" who "$POOL" da
	completes "" help stat ""
	completes keep ke
	completes "deaths deadlocks" stat "$POOL" --output dea
	completes "" stat "$POOL" --output hit_
	completes "hit_percent" stat "$POOL" --interval 1 --output hit_
	export BUFPOOL_NAME=$POOL
	completes "" set checkpoint_interval ""
	[ ! -e run ]
}
