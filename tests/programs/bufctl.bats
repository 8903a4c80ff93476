#!/usr/bin/env bats
# Tests the bufctl commands that manage pools and files.
# shellcheck disable=SC2154 # bats sets $stderr, and tools.bash $worker.

load helper
load tools

no_temporary_file() {
	! compgen -G '.bufctl-*'
}

@test "every command has help, and its options are in the manual" {
	run -0 bufctl --version
	[[ $output =~ ^bufctl\ \(bufpool\)\ [0-9] ]]
	mapfile -t commands < <(bufctl --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p')
	[ "${#commands[@]}" -ge 13 ]
	for command in "${commands[@]}"; do
		grep -q "^\.It Cm $command" "$SRCDIR/man/bufctl.1"
		documents_options bufctl.1 bufctl "$command"
	done
}

@test "wrong usage is status 2 and names the cause" {
	refuses 2 "no command" bufctl
	refuses 2 "unknown command 'frob'" bufctl frob
	refuses 2 "'--frob'" bufctl stat "$POOL" --frob
	refuses 2 "'-x'" bufctl stat "$POOL" -x
	refuses 2 "'--force'" bufctl stat "$POOL" --force
	refuses 2 "takes no value" bufctl stat "$POOL" --json=yes
	refuses 2 "needs a value" bufctl create "$POOL" --size
	refuses 2 "--size is missing" bufctl create "$POOL"
	refuses 2 "BUFPOOL_NAME" bufctl stat
	refuses 2 "unexpected argument 'extra'" bufctl stat "$POOL" extra
	refuses 2 "FILE is missing" bufctl cat "$POOL"
	refuses 2 "unknown column 'colour'" bufctl list --output name,colour
	refuses 2 "either NAME or --page-size" bufctl verify "$POOL" file --page-size 8K
	for duration in "" -1 soon 5x 1,5 0.1us 9999999d; do
		refuses 2 "invalid --timeout '$duration'" bufctl check "$POOL" --timeout "$duration"
	done
}

@test "a missing pool is named" {
	for command in stat files who checkpoint check remove; do
		refuses 1 "$POOL" bufctl "$command" "$POOL"
	done
}

@test "sizes are read as people type them" {
	for size in 1572864 1536k 1536kB "1536 KiB" 1.5m 1.5MB "1.5 MiB" 0.001464844G .001464844G; do
		bufctl create "$POOL" --size "$size"
		stat_is '.size_bytes == 1572864 and .buffers == 192'
		bufctl remove "$POOL"
	done
	bufctl create "$POOL" --size 0.005% --max-size 100% --page-size 4k
	stat_is ".buffers - $(getconf _PHYS_PAGES) * $(getconf PAGESIZE) / 4096 / 20000 | fabs <= 1"
}

@test "bad settings create nothing" {
	for size in "" 0 -1M M . .M 1.M 1.5 1,5M 1e6 0x10M 16Q 16MM "1M " 101% 16777216T 18446744073709551616; do
		refuses 2 "invalid --size '$size'" bufctl create "$POOL" --size "$size"
	done
	for option in --page-size={0,2K,12K,128K,4194312K} --max-threads={0,-1,1k,4294967297} \
		--max-files=x --mode={,0,rw,0680,10600} --max-size=0; do
		refuses 2 "invalid ${option%%=*}" bufctl create "$POOL" --size 1M "$option"
	done
	refuses 2 "nonesuch" bufctl create "$POOL" --size 1M --policy nonesuch
	refuses 2 "16" bufctl create "$POOL" --size 8K
	refuses 2 "name" bufctl create "$POOL/x" --size 1M
	run ! pool_exists
}

@test "create takes its options, and leaves an existing pool alone" {
	new_pool --page-size 16K --mode 660 --max-threads 9 --max-files 20 --max-size 4M --policy clock
	[ "$(stat -c %a "/dev/shm/bufpool.$POOL")" = 660 ]
	refuses 1 "exists" bufctl create --size 2M
	run -0 bufctl create --size 1M --if-missing
	[ -z "$output" ]
	refuses 0 "keeps its size of 1 MiB" bufctl create --size 2M --if-missing
	stat_is '.page_size == 16384 and .buffers == 64 and .max_threads == 9 and .max_files == 20
		and .max_size_bytes == 4194304 and .policy == "clock"'
}

@test "create makes a compressed tier, and resize changes it" {
	refuses 2 "compressed tier" bufctl create "$POOL" --size 1M --compress 1K
	new_pool --compress 2M
	stat_is '.compress_bytes == 2097152 and .compress_pages == 0'
	bufctl resize "$POOL" --compress 4M
	stat_is '.compress_bytes == 4194304'
	bufctl resize "$POOL" --compress 0
	stat_is '.compress_bytes == 0'
}

@test "stat is one flat object that follows the work" {
	new_pool
	stat_is 'all(.[]; type != "object" and type != "array") and .used == 0 and
		all(.dirty, .hits, .misses, .evictions, .deaths; . == 0)'
	head -c 3M /dev/urandom >data
	bufctl cat data >/dev/null
	stat_is '.misses > 0 and .evictions > 0 and .used > 0'
	bufctl stat | grep -E '^size_bytes +1 MiB'
}

@test "a failed write to standard output is an error" {
	new_pool
	head -c 100000 /dev/urandom >data
	for command in stat "stat --json" "cat data" files check --help; do
		refuses 1 "standard output" bash -c "bufctl $command >/dev/full"
	done
	refuses 1 "standard output" bash -c "bufctl cat data >&-"
}

@test "list shows pools, and why one is unusable" {
	new_pool
	(umask 077 && echo junk >"/dev/shm/bufpool.$POOL-junk")
	bufctl list --output NAME --no-headings | grep -x "$POOL"
	bufctl list --json --match "$POOL*" | json_is '.pools | length == 2 and
		.[0].size_bytes == 1048576 and .[0].error == null and (.[1].error | length) > 0'
	refuses 1 "$POOL-junk" bufctl remove "$POOL-junk"
	bufctl remove "$POOL-junk" --force
	[ ! -e "/dev/shm/bufpool.$POOL-junk" ]
}

@test "checkpoint and remove store a dead worker's changes" {
	new_pool
	leave_dirty one
	run ! is_filled one
	bufctl checkpoint
	is_filled one
	leave_dirty two
	run -0 bufctl check
	[ "$output" = "$POOL: ok" ]
	stat_is '.deaths == 2 and .dirty == 4'
	bufctl remove
	is_filled two
	run ! pool_exists
}

@test "remove refuses a pool in use unless forced" {
	new_pool
	start_worker dirty data
	refuses 1 "in use" bufctl remove
	pool_exists
	bufctl remove --force
	run ! pool_exists
	is_filled data
}

@test "copy and cat keep every byte, at any length" {
	new_pool
	for length in 3000001 262144 8193 8192 1 0; do
		head -c "$length" /dev/urandom >in
		bufctl copy "$POOL" in out
		cmp in out
		bufctl copy - piped < <(cat in)
		cmp in piped
		bufctl cat out | cmp - in
	done
	stat_is '.dirty == 0'
	no_temporary_file
}

@test "a file in use is copied with its unwritten changes and no torn page" {
	new_pool --page-size 64K
	start_worker churn data
	for _ in {1..20}; do
		bufctl copy --page-by-page data backup
		[ "$(stat -c %s backup)" = 262144 ]
		[ "$(fold -w 65536 backup | tr -s '[:lower:]' | grep -cx '[a-z]')" = 4 ]
	done
}

@test "copy keeps permissions and follows a symbolic link" {
	new_pool
	umask 022
	echo secret >in
	chmod 600 in
	bufctl copy in new
	[ "$(stat -c %a new)" = 600 ]
	echo old >old
	chmod 660 old
	ln -s old link
	bufctl copy in link
	[ -L link ]
	[ "$(stat -c %a old)" = 660 ]
	cmp in old
}

@test "a refused or failed copy changes nothing" {
	new_pool
	echo precious >dest
	head -c 2M /dev/zero >big
	ln dest alias
	mkdir folder
	mkfifo fifo
	refuses 1 "same file" bufctl copy dest ./dest
	refuses 1 "same file" bufctl copy alias dest
	refuses 1 "same file" bash -c 'bufctl copy - dest <dest'
	refuses 1 "same file" bash -c 'bufctl cat dest >>dest'
	refuses 1 "No such file" bufctl copy missing dest
	refuses 1 "directory" bufctl copy folder dest
	refuses 1 "regular file" bufctl copy fifo dest
	refuses 1 "standard input" bash -c 'bufctl copy - dest <folder'
	refuses 1 "directory" bufctl copy dest folder
	refuses 1 "regular file" bufctl copy dest fifo
	refuses 1 "nowhere/file" bufctl copy dest nowhere/file
	refuses 2 "bufctl cat" bufctl copy dest -
	run -1 bash -c 'ulimit -f 1024; bufctl copy big dest'
	[ "$(cat dest)" = precious ]
	no_temporary_file
	bufctl checkpoint
}

# start_copy DEST: starts a copy that has written 256 KiB and waits for more. Sets $copy.
start_copy() {
	[ -p fifo ] || mkfifo fifo
	bufctl stat --reset >/dev/null
	bufctl copy - "$1" <>fifo 3>&- &
	copy=$!
	head -c 256K /dev/zero >fifo
	wait_until stat_is '.writes == 32'
}

# The copy in "$@" is killed as it renames.
killed_at_rename() {
	strace -f -o /dev/null -e trace=/^rename -e inject=/^rename:signal=KILL "$@"
}

@test "an interrupted copy changes nothing" {
	new_pool
	echo precious >dest
	start_copy dest
	kill -TERM "$copy"
	ends_with 1 "$copy"
	[ "$(cat dest)" = precious ]
	no_temporary_file
}

@test "a killed copy leaves no file, and no page that a checkpoint cannot write" {
	new_pool
	echo precious >old
	for dest in old new; do
		start_copy "$dest"
		bufctl checkpoint
		kill_job "$copy"
		[ "$(ls -A)" = $'fifo\nold' ]
		[ "$(cat old)" = precious ]
		bufctl checkpoint
		stat_is '.dirty == 0'
	done
	bufctl remove
}

@test "a copy that is killed at its rename leaves no file, and one to a new name has no rename" {
	require strace
	strace -o /dev/null true || skip "tracing is not allowed"
	new_pool
	echo first >one
	echo second >two
	ASAN_OPTIONS=detect_leaks=0 killed_at_rename bufctl copy one dest
	run -137 killed_at_rename bufctl copy two dest
	cmp one dest
	no_temporary_file
	bufctl checkpoint
	bufctl copy two dest
	cmp two dest
}

# start_named_copy: starts a job that copies to sub/dest as if O_TMPFILE were missing. Sets $copy.
start_named_copy() {
	local before
	before=$(compgen -G 'sub/.bufctl-*' | wc -l)
	# The first open of "sub/." is the one with O_TMPFILE.
	ASAN_OPTIONS=detect_leaks=0 setsid strace -DDD -o /dev/null -P sub/. \
		-e inject=openat:error=EOPNOTSUPP:when=1 bufctl copy - sub/dest <>fifo 3>&- &
	copy=$!
	wait_until has_drafts $((before + 1))
}

has_drafts() {
	[ "$(compgen -G 'sub/.bufctl-*' | wc -l)" = "$1" ]
}

@test "without O_TMPFILE, the kill of a copy's whole job leaves no file, and spares another's" {
	require strace
	strace -o /dev/null true || skip "tracing is not allowed"
	new_pool
	mkdir sub
	mkfifo fifo
	start_named_copy
	first=$copy
	kept=$(ls -A sub)
	start_named_copy
	kill -KILL -- "-$copy"
	ends_with 137 "$copy"
	wait_until has_drafts 1
	[ "$(ls -A sub)" = "$kept" ]
	kill -KILL -- "-$first"
	ends_with 137 "$first"
	wait_until has_drafts 0
	bufctl checkpoint
}

@test "the next copy removes what the death of a copy and its child has left" {
	require strace
	strace -o /dev/null true || skip "tracing is not allowed"
	new_pool
	mkdir sub
	mkfifo fifo
	start_named_copy
	wait_until stat_is '.files == 1'
	kill -KILL "$(pgrep -x -P "$copy" bufctl)"
	kill_job "$copy"
	has_drafts 1
	bufctl copy - sub/dest <<<text
	[ "$(ls -A sub) $(cat sub/dest)" = 'dest text' ]
	bufctl checkpoint
}

@test "a copy is an ordinary file of the pool, under its own name" {
	new_pool
	head -c 32768 /dev/urandom >in
	for _ in new replaced; do
		bufctl copy - out <in
		bufctl files --json | json_is '.files | length == 1 and
			(.[0] | (.path | endswith("/out")) and .cached == 4 and .write_through == false)'
	done
}

@test "in another user's pool, root copies with that user's rights" {
	((EUID == 0)) || skip "it takes root"
	new_pool
	chown 61001:61001 "/dev/shm/bufpool.$POOL"
	folder=/dev/shm/bufpool.$POOL-folder
	install -d -m 755 "$folder"
	refuses 1 "Permission denied" bufctl copy - "$folder/out" <<<text
	chown 61001 "$folder"
	bufctl copy - "$folder/out" <<<text
	[ "$(stat -c %u:%g "$folder/out") $(cat "$folder/out")" = "61001:61001 text" ]
}

@test "--timeout ends a wait, and who shows the blocker" {
	new_pool
	start_worker hold data
	for command in "cat data" "copy data backup" checkpoint; do
		read -ra words <<<"$command"
		refuses 1 "time" bufctl "${words[@]}" --timeout 50ms
	done
	[ ! -e backup ]
	bufctl cat data >out 3>&- &
	waiter=$!
	wait_until bash -c "bufctl who --output pid,blocker_pid | grep -E '^ *$waiter +$worker\$'"
	bufctl who --json | json_is ".threads | any(.pid == $worker and .held == 1) and
		any(.pid == $waiter and .wait_page == 0 and (.wait_path | endswith(\"/data\")))"
	kill_job "$worker"
	ends_with 0 "$waiter"
	is_filled out
}

@test "awkward file names stay text" {
	new_pool
	start_worker dirty $'a "b"\n\e[31m\xff'
	run -0 bufctl files --no-headings --output path,dirty
	[[ $output == *'/a "b"\x0a\x1b[31m\xff '*4 ]]
	bufctl files --json | json_is '.files[0] | (.path | endswith("/a \"b\"\n\u001b[31m\\xff")) and
		.open == true and .checksum == false and .size_bytes == 32768 and .sync_error == null'
	refuses 1 'no\x0a\x1bsuch' bufctl cat $'no\n\esuch'
}

# setting_is SETTING FILTER
setting_is() {
	bufctl get "$POOL" "$1" --json | json_is ".settings | length == 1 and (.[0] | $2)"
}

@test "get lists the settings, and set changes them as people type them" {
	new_pool
	bufctl get | grep -E '^checkpoint_interval +5 min +5 min +Time between'
	bufctl get --json | json_is '.settings | length > 5 and all(.value == .default)'
	[ "$(bufctl get "$POOL")" = "$(bufctl get)" ]
	for duration in 90 90s 1.5min .025h '90000 ms'; do
		bufctl set max_dirty_age 0
		bufctl set "$POOL" max_dirty_age "$duration"
		setting_is max_dirty_age '.value == 90000000 and .unit == "us"'
	done
	[ "$(bufctl get max_dirty_age --output value --no-headings)" = '1.5 min' ]
	bufctl set max_dirty_age default
	setting_is max_dirty_age '.value == .default'
	bufctl set checkpoint_spread 7
	setting_is checkpoint_spread '.value == 7 and .min == 0 and .max == 100'
	bufctl set policy lru2
	stat_is '.policy == "lru2"'
	setting_is policy '.value == "lru2" and .default == "density"'
	bufctl set policy default
	stat_is '.policy == "density"'
}

@test "set refuses a bad name or value, and changes nothing" {
	new_pool
	refuses 2 "unknown setting 'colour'" bufctl set colour 1
	refuses 2 "unknown setting 'colour'" bufctl get "$POOL" colour
	refuses 2 "unexpected argument 'extra'" bufctl get "$POOL" policy extra
	refuses 2 "VALUE is missing" bufctl set policy
	refuses 2 "fifo" bufctl set policy fifo
	refuses 2 "from 0 to 100" bufctl set checkpoint_spread 101
	refuses 2 "whole number" bufctl set checkpoint_spread 5s
	refuses 2 "from 1 ms to 10 s" bufctl set bgwriter_delay 20
	refuses 2 "invalid max_dirty_age 'soon'" bufctl set max_dirty_age soon
	bufctl get --json | json_is '.settings | all(.value == .default)'
}

@test "stat --reset shows the counters and then zeroes them, unless they could not be shown" {
	new_pool
	head -c 32768 /dev/urandom >data
	bufctl cat data >/dev/null
	run -1 bash -c 'bufctl stat --reset >/dev/full'
	bufctl stat --reset --json | json_is '.reads == 4'
	stat_is '.reads == 0 and .misses == 0 and .buffers == 128'
	bufctl copy --page-by-page data other
	stat_is '.writes == 4'
}

@test "headings name no unit that the values lack" {
	new_pool
	start_worker dirty data
	[ "$(bufctl who --output wait_us,pid | head -n 1 | xargs)" = 'WAIT PID' ]
	[ "$(bufctl list --match "$POOL" --output size,page_size | xargs)" = 'SIZE PAGE_SIZE 1 MiB 8 KiB' ]
	bufctl stat | grep -E '^read_time +[0-9.]+ [mu]?s'
	bufctl who --json --output wait | json_is '.threads | all(has("wait_us"))'
}

@test "verify finds a damaged page, with or without a pool" {
	new_pool
	head -c 32768 /dev/urandom >in
	bufctl copy --checksum in data
	bufctl copy data backup
	run -0 bufctl verify data
	[ "$output" = "data: ok" ]
	bufctl verify --page-size 8K backup
	printf damage | dd of=backup bs=1 seek=20000 conv=notrunc status=none
	for how in "$POOL" --page-size=8K; do
		refuses 1 "1 bad page" bufctl verify "$how" backup
		[ "$output" = "backup: page 2 does not match its checksum" ]
	done
	refuses 1 "missing" bufctl verify --page-size 8K missing
}

@test "clear-error lets syncs succeed again, and says what may be lost" {
	new_pool
	start_worker bad-sync data
	refuses 1 "data" bufctl checkpoint
	bufctl files | grep 'Input/output error'
	refuses 1 "clear-error" bufctl copy data copy
	[[ $stderr != *clear-error*clear-error* ]]
	run -0 bufctl clear-error data
	[[ $output == *'Input/output error"; changes'*"may be lost" ]]
	bufctl checkpoint
	run -0 bufctl clear-error data
	[[ $output == *"no failed fsync"* ]]
}

@test "clear-error warns of no loss in a durable file or a journal" {
	new_pool
	mkdir one two
	start_worker bad-data one/data
	run -0 bufctl clear-error one/data
	[[ $output == *"Input/output error"*"given back all that it lost" ]]
	start_worker bad-log two/data
	run -0 bufctl clear-error two/bufpool.journal
	[[ $output == *"Input/output error"*"records are stored again" ]]
	bufctl checkpoint
	is_filled one/data
	is_filled two/data
}

@test "discard drops only pages that cannot be written, and counts them" {
	new_pool
	leave_dirty data
	refuses 1 "data" bufctl discard data
	rm data
	refuses 1 "data" bufctl remove
	run -0 bufctl discard data
	[[ $output == *"4 pages are lost" ]]
	bufctl remove
}

@test "keep writes doubtful pages, and discard leaves the file as it is" {
	new_pool
	leave_doubtful touched
	refuses 1 "bufctl keep" bufctl cat touched
	run -0 bufctl keep touched
	[[ $output == "touched: kept; wrote 4 pages"* ]]
	is_filled touched
	bufctl checkpoint
	run -0 bufctl keep touched
	[ "$output" = "touched: no page had unwritten changes" ]

	leave_doubtful restored
	run -0 bufctl discard restored
	[[ $output == *"4 pages are lost" ]]
	bufctl checkpoint
	bufctl cat restored | cmp - <(head -c 32768 /dev/zero)
}

@test "keep refuses a file that is unknown, open, or surely rewritten" {
	new_pool
	refuses 1 "knows no file" bufctl keep data
	start_worker dirty data
	refuses 1 "still open" bufctl keep data
	kill_job "$worker"
	echo shorter >data
	refuses 1 "bufctl discard" bufctl keep data
	[ "$(cat data)" = shorter ]
}
