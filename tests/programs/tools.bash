# Helpers for the suites that run the programs on a live pool.
# shellcheck shell=bash disable=SC2034,SC2154 # The suites and bats use and set these variables.

WORKER=$BUILDDIR/tests/programs/worker
SUITE_NEEDS+=(jq)

new_pool() {
	export BUFPOOL_NAME=$POOL
	bufctl create --size 1M "$@"
}

# stat_is FILTER: jq's verdict on the pool's statistics.
stat_is() {
	bufctl stat "$POOL" --json | json_is "$1"
}

pool_exists() {
	[[ -e /dev/shm/bufpool.$POOL ]]
}

# start_worker ROLE FILE: see worker.c. Sets $worker to its pid.
start_worker() {
	: >worker.out
	BUFPOOL_NAME=$POOL "$WORKER" "$@" >worker.out 3>&- &
	worker=$!
	wait_until grep -q ready worker.out
}

# ends_with STATUS PID
ends_with() {
	local code=0

	wait_until has_ended "$2"
	wait "$2" || code=$?
	((code == $1)) || { echo "exit status $code, not $1" && false; }
}

kill_job() {
	kill -KILL "$1"
	ends_with 137 "$1"
}

# Leaves the dirty pages of a dead worker in a file that nobody has open.
leave_dirty() {
	start_worker dirty "$1"
	kill_job "$worker"
}

# Leaves four such pages in doubt. The pool notices when it next tries to write them.
leave_doubtful() {
	leave_dirty "$1"
	touch -d 2001-01-01 "$1"
	refuses 1 "bufctl keep" bufctl checkpoint
}

# is_filled FILE: it holds what the worker wrote.
is_filled() {
	head -c 32768 /dev/zero | tr '\0' x | cmp -s - "$1"
}

# refuses STATUS TEXT COMMAND...
refuses() {
	run "-$1" --separate-stderr "${@:3}"
	[[ $stderr == *"$2"* ]] || { echo "no '$2' in: $stderr" && false; }
}

# documents_options PAGE COMMAND...: each option in its --help is in the manual page.
documents_options() {
	local option

	run -0 "${@:2}" --help
	[[ $output == "Usage: ${*:2}"* ]]
	while read -r option; do
		grep -qE -- "(Fl|,|\|) ${option#-}( |\$)" "$SRCDIR/man/$1" ||
			{ echo "$1 lacks $option" && false; }
	done < <(grep -oE -- '--[a-z][a-z0-9-]+' <<<"$output")
}

screen() {
	LC_ALL=C.UTF-8 tmux -f /dev/null -S tmux.socket "$@" 3>&-
}

close_screens() {
	local pane

	[[ -S tmux.socket ]] || return 0
	# A hangup sends SIGCONT, which makes LeakSanitizer spin for ever in a process that is exiting.
	for pane in $(screen list-panes -a -F '#{pane_pid}'); do
		kill -KILL -- "-$pane" || true
	done
	screen kill-server || true
}

# start_top COLUMNS ROWS [VARIABLE=VALUE...]
start_top() {
	screen new-session -d -x "$1" -y "$2" env "PATH=$PATH" "${@:3}" \
		bash -c 'bufctl top --interval 100ms; echo "ended with $?"; read -r'
}

shows() {
	screen capture-pane -p | grep -qE -- "$1"
}

# stall_on FILE: $reader waits for a page of $worker's, until that is killed.
stall_on() {
	start_worker hold "$1"
	bufctl cat "$POOL" "$1" >/dev/null 3>&- &
	reader=$!
	wait_until has_long_wait
	kill_job "$worker"
	ends_with 0 "$reader"
}

has_long_wait() {
	bufctl who "$POOL" --json | json_is '.threads | any(.wait_us > 200000)'
}
