#!/usr/bin/env bats
# Tests what an operator can learn afterwards: events, histograms, and the screens that show them.
# shellcheck disable=SC2154 # tools.bash sets $worker, and bats $stderr.

load helper
load tools

ODD_NAME=$'odd "\n\e[31m\xff'

setup() {
	common_setup
	new_pool
}

teardown() {
	close_screens
	common_teardown
}

has_event() {
	bufctl events --json | json_is ".events | any($1)"
}

@test "a past stall and its holder's death are listed, with paths as text" {
	stall_on "$ODD_NAME"
	has_event ".kind == \"wait\" and .pid == $reader and .holder_pid == $worker and
		(.holder_command | test(\"worker\")) and .page == 0 and .duration_us >= 100000"
	has_event ".kind == \"death\" and .pid == $worker and .undone == 1 and .serious"
	run -0 bufctl events
	[[ $output == *"waited "*"behind "*"[$worker] for page 0 of $PWD/odd"*'\x0a\x1b[31m\xff'* ]]
	[[ $output != *$'\e'* ]]
	stat_is '.lock_waits >= 1 and .lock_wait_p99_us >= 50000'
}

@test "a failed fsync is an event" {
	start_worker bad-sync a
	has_event '.kind == "io_error" and .error == "Input/output error" and (.what | test("to sync /"))'
}

@test "--since takes a duration or a time" {
	bufctl events --json | json_is '.events == []'
	bufctl set max_dirty_age 5s
	when=$(bufctl events --json | jq -r '.events[0].time')
	for since in 1h 100000d 2001-01-01 '2001-01-01 03:00' "$when" "$(date -d "$when" +%T)" \
		"$(date -d '+2 hours' +%R)"; do
		bufctl events --since "$since" --json | json_is '.events | length == 1'
	done
	for since in 0 2999-01-01; do
		bufctl events --since "$since" --json | json_is '.events == []'
	done
	refuses 2 "invalid --since '2026-02-31'" bufctl events --since 2026-02-31
	refuses 2 "invalid --since 'yesterday'" bufctl events --since yesterday
}

@test "--follow prints each event once, and lets the pool be removed" {
	bufctl set policy lru
	bufctl events --follow --json >seen 2>errors 3>&- &
	wait_until grep -q 'to lru' seen
	bufctl resize 2M
	wait_until grep -q resized seen
	[ "$(jq -r .kind seen | xargs)" = 'setting resize' ]
	[ "$(wc -l <seen)" -eq 2 ]
	wait_until bufctl remove
	ends_with 1 $!
}

@test "--follow ends with its reader, even in a quiet pool" {
	bufctl set policy lru
	bufctl events --follow > >(head -n 2 >seen 3>&-) 3>&- &
	follower=$!
	wait_until has_ended "$follower"
	grep -q 'to lru' seen
}

@test "events that were overwritten are told of" {
	start_worker chatter a
	run -0 --separate-stderr bufctl events --json
	[[ $stderr =~ [0-9]+\ earlier\ events\ were\ overwritten ]]
	json_is '.events | length == 1024 and .[0].missed == .[0].number - 1' <<<"$output"
}

@test "bgwriter logs the serious events only" {
	bgwriter 2>log 3>&- &
	wait_until grep -q serving log
	bufctl set policy lru
	start_worker hold a
	kill_job "$worker"
	wait_until grep -qE "\[$worker\] died; its changes to 1 page were undone: page 0 of" log
	run ! grep policy log
}

@test "bgwriter tells of serious events from before its start" {
	start_worker bad-sync a
	bufctl set policy lru
	bgwriter 2>log 3>&- &
	wait_until grep -q "1 serious event came before; see 'bufctl events'" log
}

@test "the metrics have histograms that Prometheus accepts" {
	require promtool
	start_worker dirty a
	bufctl checkpoint
	bufctl metrics >text
	promtool check metrics <text
	for name in lock_wait read write sync; do
		grep -q "^# TYPE bufpool_${name}_duration_seconds histogram" text
	done
	count=$(sed -n 's/^bufpool_sync_duration_seconds_count{.*} //p' text)
	((count >= 1))
	grep -q "^bufpool_sync_duration_seconds_bucket{.*,le=\"+Inf\"} $count\$" text
}

@test "top shows the latest event, and stat its overview, on 80 by 24" {
	require tmux
	stall_on a
	start_worker churn b
	bufctl checkpoint
	bufctl resize 2M
	start_top 80 24
	wait_until shows '^Events +[0-9:]{8} .*resized the pool from 1 MiB to 2 MiB'
	screen new-window env "PATH=$PATH" bash -c 'bufctl stat; echo ended; read -r'
	wait_until shows '^ended'
	run -0 screen capture-pane -p
	[[ ${lines[0]} == "$POOL: 2 MiB, density" && ${lines[1]} == 'Hit ratio '*% ]]
	[[ ${lines[2]} == 'Dirty '* && ${lines[3]} == 'Waits '*' so far; half within '* ]]
	[[ ${lines[4]} == 'Trouble '*'no bgwriter'* && $output == *'Mishaps    deaths 1'* ]]
}

@test "stat --all has each statistic once, in a group" {
	require tmux
	screen new-session -d -x 80 -y 100 env "PATH=$PATH" bash -c 'bufctl stat --all; echo ended; read -r'
	wait_until shows '^ended'
	screen capture-pane -p | sed '/^$/,$d' | cut -c 12- | tr , '\n' | awk 'NF { print $1 }' | sort >shown
	diff shown <(bufctl stat --json | jq -r 'keys[] | rtrimstr("_us")' | sort)
	run ! shows '^Other'
}

# on_screen COMMAND: runs it at 80 by 24, and sets $output and $lines to what is left in sight.
on_screen() {
	screen new-session -d -s "s$((++screens))" -x 80 -y 24 env "PATH=$PATH" bash -c "$1; echo ended; read -r"
	wait_until shows '^ended'
	run -0 screen capture-pane -p
}

@test "--help and stat --all leave their main lines in sight on 80 by 24" {
	require tmux
	on_screen 'bufctl --help'
	[[ ${lines[0]} == Usage:* ]]
	for command in $(bufctl --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p'); do
		shows "^  [A-Z].* $command(,|\$)"
	done
	on_screen 'bufctl stat --all'
	shows '^Hit ratio'
	shows '^Trouble'
}

@test "events and stat fold long paths under their sentences, and top names the file" {
	require tmux
	on_screen 'bufctl events'
	[ "${lines[0]}" = 'no events' ]
	folder=$(printf '倉庫-of-the-shop/%.0s' {1..6})
	mkdir -p "$folder"
	stall_on "$folder/accounts"
	on_screen 'bufctl events'
	[[ ${lines[0]} == ????-??-?? ]]
	run ! grep -vE '^([0-9-]{10}$|[0-9:]{8} [a-z]| {20}[^ ]|ended$|$)' <<<"$output"
	[[ $(screen capture-pane -p | tr -d ' \n') == *"forpage0of${PWD// /}/${folder}accounts"* ]]

	start_worker hold "$folder/accounts"
	bufctl cat "$folder/accounts" >/dev/null 3>&- &
	wait_until eval 'bufctl stat | grep -q "has waited"'
	on_screen 'bufctl stat'
	shows '^ {11}.*accounts;'
	start_top 80 24
	wait_until shows '^Hit ratio 100%'
	wait_until shows '^! pid .* for page 0 of'
	shows "^[! ] .*accounts;"
	shows "who'$"
	shows '^(Events| {6}) {4}(.* )?accounts$'
}
