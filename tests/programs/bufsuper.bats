#!/usr/bin/env bats
# Tests the bufsuper supervisor.
# shellcheck disable=SC2016 # Workers expand their own variables.
# shellcheck disable=SC2030,SC2031 # A test and the functions that it calls share one shell.

load helper
load tools
load installed

start_super() {
	: >log
	bufsuper "$POOL" "$@" >>log 2>&1 3>&- &
	super=$!
}

stop_super() {
	kill -TERM "$super"
	ends_with "${1-0}" "$super"
}

# logged COUNT PATTERN: the log matches PATTERN at least COUNT times.
logged() {
	(($(grep -c -- "$2" log) >= $1))
}

pid_of() {
	sed -n "s/.* started $1, pid //p" log | tail -n 1
}

# Prints what became of the workers, in order, from the line that matches PATTERN on.
events_since() {
	sed -nE "/$1/,\$ { s/.* started worker ([0-9]+),.*/+\1/p; s/.*: worker ([0-9]+), pid.*/-\1/p; }" log | xargs
}

# Stands in for systemd's end of NOTIFY_SOCKET, with a line in the file "told" for each message.
listen_as_systemd() {
	require python3
	export NOTIFY_SOCKET=@$POOL
	python3 -uc 'import socket, sys
listener = socket.socket(socket.AF_UNIX, socket.SOCK_DGRAM)
listener.bind("\0" + sys.argv[1])
print("listening")
while True:
    print(*sorted(listener.recv(4096).decode().splitlines()))' "$POOL" >told 3>&- &
	wait_until grep -q listening told
}

setup() {
	common_setup
	unset NOTIFY_SOCKET
}

# Ends what a killed supervisor left.
teardown() {
	[[ -z ${orphans-} ]] || kill -KILL "${orphans[@]}" 2>/dev/null || true
	common_teardown
	rm -f "/dev/shm/bufsuper.${POOL:?}".*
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
	refuses 2 "invalid --min-uptime" bufsuper "$POOL" --size 1M --min-uptime 25h -- true
	refuses 2 "invalid --max-restarts" bufsuper "$POOL" --size 1M --max-restarts -1 -- true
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
	start_super --size 1M --once -- "$WORKER" dirty data
	wait_until logged 1 '^ready$'
	stop_super 143
}

@test "the dead are replaced, and SIGTERM leaves only the data" {
	start_super --size 1M --workers 2 -- bash -c 'exec "$0" dirty "data.$BUFPOOL_WORKER"' "$WORKER"
	wait_until logged 2 '^ready$'
	wait_until logged 1 serving
	kill -KILL "$(pid_of "worker 1")" "$(pid_of bgwriter)"
	wait_until logged 3 '^ready$'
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

@test "a crash loop is given up, with the reason" {
	run -1 timeout 30 bufsuper "$POOL" --size 1M --min-uptime 1h --max-restarts 2 -- \
		bash -c 'echo >>ran; exit 3'
	[ "$(wc -l <ran)" = 3 ]
	[[ $output == *"giving up: worker 0, pid "*"exited with status 3; early ends in a row"*": 3"* ]]
	[[ $output != *"ready; workers"* ]]
	run ! pool_exists
}

@test "the others go on when one worker is given up, and the status tells" {
	start_super --size 1M --workers 2 --min-uptime 1h --max-restarts 0 -- \
		bash -c '((BUFPOOL_WORKER == 0)) && exec sleep 60'
	wait_until logged 1 'giving up: worker 1'
	stop_super 1
	[ "$(events_since 'stopping at SIGTERM')" = -0 ]
}

@test "a worker that lasts is replaced at once, however often" {
	start_super --size 1M --min-uptime 100ms --max-restarts 0 -- sleep 0.2
	wait_until logged 3 'worker 0.*replacing it in 0 ms'
	stop_super
}

@test "SIGHUP replaces the workers one at a time, and the cache stays" {
	head -c 81920 /dev/urandom >data
	start_super --size 1M --workers 3 --min-uptime 500ms -- sleep 60
	wait_until logged 1 'ready; workers: 3'
	bufctl prewarm "$POOL" data
	read -r before _ </proc/uptime
	kill -HUP "$super"
	wait_until logged 1 'replacement over; workers: 3'
	read -r after _ </proc/uptime
	[ "$(events_since SIGHUP)" = "-0 +0 -1 +1 -2 +2" ]
	# Each new worker had to stay up for a while before the next was replaced.
	((10#${after/./} - 10#${before/./} >= 3 * 50))
	run ! logged 2 'started bgwriter'
	bufctl cat "$POOL" data | cmp - data
	stat_is '.used == 10 and .reads == 10'
	stop_super
}

@test "a broken new worker stops the replacing, and the next SIGHUP finishes it" {
	start_super --size 1M --workers 3 --min-uptime 1s --max-restarts 1 -- \
		bash -c '[ ! -e broken ] && echo up && exec sleep 60'
	wait_until logged 3 '^up$'
	touch broken
	kill -HUP "$super"
	wait_until logged 1 ', with 1 given up'
	logged 1 'the remaining workers are not replaced'
	[ "$(events_since SIGHUP)" = "-0 +0 -0 +0 -0" ]

	rm broken
	kill -HUP "$super"
	wait_until logged 1 'replacement over; workers: 3'
	[ "$(events_since 'with 1 given up')" = "+0 -1 +1 -2 +2" ]
	stop_super
}

@test "SIGUSR1 adds a worker, and SIGUSR2 removes any but the last" {
	start_super --size 1M --min-uptime 0 -- bash -c 'echo "up $BUFPOOL_WORKER"; exec sleep 60'
	wait_until logged 1 '^up 0$'
	kill -USR1 "$super"
	wait_until logged 1 '^up 1$'
	kill -USR2 "$super"
	wait_until logged 1 'worker 1.*killed by SIGTERM'
	kill -USR2 "$super"
	wait_until logged 1 'the last worker stays'
	[ "$(events_since SIGUSR1)" = "+1 -1" ]
	kill -USR1 "$super"
	wait_until logged 2 '^up 1$'
	stop_super
}

@test "a worker that is added while its number is on the way out waits for it" {
	start_super --size 1M --workers 2 --stop-timeout 1h -- \
		bash -c 'trap "" TERM; echo up; until [ -e "end.$$" ] || [ -e end ]; do sleep 0.05; done'
	wait_until logged 2 '^up$'
	orphans=("$(pid_of "worker 0")" "$(pid_of "worker 1")")
	kill -USR2 "$super"
	wait_until logged 1 'removing worker 1'
	kill -USR1 "$super"
	wait_until logged 1 'adding worker 1'
	touch "end.${orphans[1]}"
	wait_until logged 3 '^up$'
	orphans[1]=$(pid_of "worker 1")
	[ "$(events_since SIGUSR2)" = "-1 +1" ]
	kill -TERM "$super"
	wait_until logged 1 'stopping at'
	touch end
	ends_with 0 "$super"
	orphans=()
}

@test "--once ignores SIGHUP, SIGUSR1 and SIGUSR2" {
	start_super --size 1M --workers 2 --once -- bash -c 'echo up; until [ -e end ]; do sleep 0.05; done'
	wait_until logged 2 '^up$'
	for signal in HUP USR1 USR2; do
		kill "-$signal" "$super"
		wait_until logged 1 "ignoring SIG$signal because of --once"
	done
	touch end
	ends_with 0 "$super"
	run ! logged 3 'started worker'
}

@test "systemd is told when the workers have lasted, and when they stop" {
	listen_as_systemd
	start_super --size 1M --workers 2 --min-uptime 200ms -- \
		bash -c 'echo "socket: ${NOTIFY_SOCKET-none}"; exec sleep 60'
	wait_until grep -qx 'READY=1 STATUS=ready; workers: 2' told
	wait_until logged 2 '^socket: none$'
	stop_super
	wait_until grep -qx 'STATUS=stopping at SIGTERM STOPPING=1' told
	run ! logged 1 'cannot notify'
}

@test "systemd never hears that a crash loop is ready" {
	listen_as_systemd
	run -1 bufsuper "$POOL" --size 1M --min-uptime 1h --max-restarts 1 -- false
	wait_until grep -q STOPPING=1 told
	grep -q 'STATUS=giving up: worker 0' told
	run ! grep READY told
}

@test "a notification that fails is logged, and the work goes on" {
	NOTIFY_SOCKET=$PWD/missing run -0 bufsuper "$POOL" --size 1M --once -- touch ran
	[[ $output == *"cannot notify systemd"* ]]
	[ -e ran ]
}

@test "the installed unit passes systemd-analyze verify" {
	require systemd-analyze
	unset MAKEFLAGS MFLAGS
	install_into "$PWD" install
	# The unit names the final place, not the staging folder.
	sed "s|^ExecStart=\"/opt/bin/|ExecStart=\"$PWD/opt/bin/|" \
		opt/share/doc/bufpool/bufsuper.service >shop.service
	run -0 systemd-analyze verify --man=no ./shop.service
	# An unknown key or a bad value is only a warning.
	[[ $output != *shop.service* ]]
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
	start_super --size 1M -- "$WORKER" dirty data
	wait_until logged 1 '^ready$'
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

@test "when supervisor and bgwriter are killed, workers go on and a new one adopts the dirty pages" {
	start_super --size 1M --workers 2 -- \
		bash -c 'roles=(churn dirty); until [ -e go ]; do sleep 0.05; done
			exec "$0" "${roles[BUFPOOL_WORKER]}" "data.$BUFPOOL_WORKER"' "$WORKER"
	wait_until logged 1 serving
	wait_until logged 2 'started worker'
	orphans=("$(pid_of "worker 0")" "$(pid_of "worker 1")")
	kill_job "$super"
	kill -KILL "$(pid_of bgwriter)"
	wait_until stat_is '.bgwriter | not'
	touch go
	wait_until logged 2 '^ready$'
	stat_is '.dirty == 8'
	run ! is_filled data.1

	start_super --size 1M -- sleep 60
	wait_until logged 1 serving
	logged 1 'adopted pool'
	hits=$(bufctl stat "$POOL" --json | jq .hits)
	wait_until stat_is ".bgwriter and .hits > $hits"
	refuses 1 already bgwriter "$POOL"
	stop_super
	[ "$(grep -c 'started bgwriter' log)" = 1 ]
	is_filled data.1
	pool_exists
	run ! has_ended "${orphans[0]}"
	run ! has_ended "${orphans[1]}"
}

@test "a failed checkpoint is status 1 and keeps the pool" {
	start_super --size 1M -- "$WORKER" bad-sync data
	wait_until logged 1 '^ready$'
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

@test "an installed script finds its loop wherever libexec is, without PATH" {
	unset MAKEFLAGS MFLAGS
	install_into "$PWD/root" install
	make -s -C "$BUILDDIR" install-exec-local install-pkglibexecPROGRAMS DESTDIR="$PWD/root" \
		bindir=/opt/bin libexecdir=/other/place
	rm -r root/opt/libexec
	LD_LIBRARY_PATH=$PWD/root/opt/lib PATH=/nowhere \
		root/opt/bin/bufsuper "$POOL" --size 1M --once -- "$(type -P touch)" ran
	[ -e ran ]
}

@test "--set applies before the workers start, and a bad one leaves no pool" {
	bufsuper "$POOL" --size 1M --max-size 8M --set autosize=1M..4M --set=policy=lru --once -- \
		bufctl get --json >settings
	json_is '.settings | from_entries | .policy == "lru" and .autosize_max == 4194304' <settings
	refuses 2 "give KEY=VALUE" bufsuper "$POOL" --size 1M --set policy -- touch ran
	refuses 2 "unknown setting 'frob'" bufsuper "$POOL" --size 1M --set frob=1 --once -- touch ran
	run ! pool_exists
	new_pool
	refuses 2 "unknown setting 'frob'" bufsuper --set frob=1 --once -- touch ran
	pool_exists
	[ ! -e ran ]
}

@test "SIGQUIT stops it, and workers start with no signal ignored or blocked" {
	(trap '' HUP USR1 PIPE TSTP && exec bufsuper "$POOL" --size 1M -- sleep 60) >log 2>&1 3>&- &
	super=$!
	wait_until logged 1 'started worker'
	status_file=/proc/$(pid_of "worker 0")/status
	wait_until grep -q '^Name:.sleep' "$status_file"
	# The C library lets nobody change signals 32 and 33, which make can leave ignored.
	(((0x$(sed -n 's/^SigIgn:.//p' "$status_file") & ~0x180000000) == 0))
	grep -E '^SigBlk:.0+$' "$status_file"
	kill -QUIT "$super"
	ends_with 0 "$super"
	logged 1 'stopping at SIGQUIT'
	run ! pool_exists
}

@test "SIGHUP follows a switched release link" {
	for release in 1 2; do
		mkdir "v$release"
		printf '#!/bin/bash\necho "release %s in $(pwd -P)"; exec sleep 60\n' "$release" >"v$release/server"
		chmod +x "v$release/server"
	done
	ln -s v1 current
	(cd current && exec bufsuper "$POOL" --size 1M --min-uptime 0 -- ./server) >log 2>&1 3>&- &
	super=$!
	wait_until logged 1 '^release 1 in .*/v1$'
	ln -sfn v2 current
	kill -HUP "$super"
	wait_until logged 2 '^release'
	logged 1 '^release 2 in .*/v2$'
	stop_super
}

has_lines() {
	[[ -e $2 ]] && (($(wc -l <"$2") >= $1))
}

@test "a log that is full from the start stops nothing, and lost lines are counted" {
	mkfifo pipe
	exec 7<>pipe
	run ! dd if=/dev/zero of=pipe bs=4096 oflag=nonblock
	command=(bufsuper "$POOL" --size 1M --min-uptime 0 -- bash -c 'echo >>ran')
	"${command[@]}" 2>pipe 3>&- 7<&- &
	super=$!
	wait_until has_lines 3 ran
	stop_super
	run ! pool_exists

	rm ran
	"${command[@]}" 2>pipe 3>&- 7<&- &
	super=$!
	wait_until has_lines 150 ran
	cat <&7 >log 3>&- &
	wait_until logged 1 'lines lost: [1-9]'
	stop_super
}

@test "a failed fork is tried again, and the stop needs none" {
	require prlimit setpriv
	((EUID == 0)) || skip "it needs root"
	install_product
	cd "$ROOT"
	as_user=(setpriv --reuid 61235 --regid 61235 --clear-groups)
	# LeakSanitizer needs a process of its own at the exit.
	ASAN_OPTIONS=${ASAN_OPTIONS-}:detect_leaks=0 \
		"${as_user[@]}" bufsuper "$POOL" --size 1M --min-uptime 0 -- sleep 60 >log 2>&1 3>&- &
	super=$!
	wait_until logged 1 serving
	wait_until logged 1 'ready; workers'
	"${as_user[@]}" prlimit --pid "$super" --nproc=1:
	kill -KILL "$(pid_of "worker 0")"
	wait_until logged 1 'cannot start worker 0'
	"${as_user[@]}" prlimit --pid "$super" --nproc=100:
	wait_until logged 2 'started worker 0'
	"${as_user[@]}" prlimit --pid "$super" --nproc=1:
	stop_super
	logged 1 'checkpointed and removed'
	remove_product
}

@test "it works without /proc" {
	unshare --mount true || skip "it needs the right to make namespaces"
	[[ ${CFLAGS-} != *-fsanitize* ]] || skip "sanitizers need /proc"
	new_pool
	run -3 unshare --mount bash -c 'mount -t tmpfs none /proc && exec bufsuper --once -- bash -c "exit 3"'
	[[ $output == *"checkpointed pool"* ]]
}

@test "the environment does not steer the script, and reaches the workers as it was" {
	echo '[[ $0 != "$SRCDIR/bin/bufsuper" ]] || exit 9' >startup
	run -0 env BASH_ENV="$PWD/startup" notes=mine loop=mine \
		bufsuper "$POOL" --size 1M --once -- printenv notes loop
	[ "$(grep -cx mine <<<"$output")" = 2 ]
}

# Leaves the workers and the bgwriter of a killed supervisor, in $orphans.
leave_orphans() {
	start_super --size 1M --workers "$1" -- sleep 60
	wait_until logged 1 serving
	wait_until logged "$1" 'started worker'
	mapfile -t orphans < <(sed -n 's/.* started .*, pid //p' log)
	wait_until grep -qx sleep "/proc/${orphans[-1]}/comm"
	kill_job "$super"
}

@test "a new supervisor adopts survivors, starts the missing and stops the surplus" {
	leave_orphans 3
	kill -KILL "${orphans[2]}"
	wait_until has_ended "${orphans[2]}"
	start_super --workers 2 --min-uptime 0 -- sleep 60
	wait_until logged 1 'ready; workers: 2'
	logged 1 "adopted bgwriter, pid ${orphans[0]}"
	logged 1 "adopted worker 0, pid ${orphans[1]}"
	[ "$(events_since 'adopted pool')" = "+1 -2" ] || [ "$(events_since 'adopted pool')" = "-2 +1" ]
	has_ended "${orphans[3]}"
	kill -KILL "${orphans[1]}"
	wait_until logged 1 'started worker 0'
	stop_super
	has_ended "${orphans[0]}"
	orphans=()
	run ! compgen -G "/dev/shm/bufsuper.$POOL.*"
}

@test "survivors on a pool that was removed are replaced" {
	leave_orphans 1
	bufctl remove "$POOL" --force
	start_super --size 1M --min-uptime 0 -- sleep 60
	wait_until logged 1 'started worker 0'
	has_ended "${orphans[1]}"
	wait_until logged 1 serving
	stop_super
	orphans=()
}

@test "a process that only has a worker's PID is left alone" {
	leave_orphans 1
	# With another start time on record, worker 0 is such a process.
	printf '\377\377\377\377\377\377\377\377' |
		dd of="$(echo "/dev/shm/bufsuper.$POOL".*)" bs=8 seek=4 conv=notrunc
	start_super -- sleep 60
	wait_until logged 1 'started worker 0'
	stop_super
	logged 1 'adopted bgwriter'
	run ! has_ended "${orphans[1]}"
}

@test "live supervisors share a pool, and keep their own workers" {
	start_super --size 1M -- sleep 60
	wait_until logged 1 'started worker 0'
	first=$super first_worker=$(pid_of "worker 0")
	wait_until logged 1 serving
	start_super -- sleep 60
	wait_until logged 1 'started worker 0'
	stop_super
	run ! has_ended "$first_worker"
	super=$first
	stop_super
}
