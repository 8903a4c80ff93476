#!/usr/bin/env bats
# Tests the B+tree example, as it is installed.

load helper
load installed

setup_file() {
	install_product
	compile "${CC:-cc}" -o "$ROOT/opt/bin/kv" "$ROOT"/opt/share/doc/bufpool/{kv,btree}.c
}

teardown_file() {
	remove_product
}

setup() {
	common_setup
	PATH=$ROOT/opt/bin:$PATH
	export BUFPOOL_NAME=$POOL
	new_pool
}

# The larger trees here do not fit into this pool, and they fill its journal many times.
new_pool() {
	bufctl create --size 1M --page-size 4K
	bufctl set "$POOL" journal_size 1M
}

# pairs WORKER COUNT: scattered keys that end in the worker's digit, each with its line's number.
pairs() {
	awk -v worker="$1" -v count="$2" \
		'BEGIN { for (i = 1; i <= count; i++) print i * 7919 % 10000019 worker, i }'
}

# start_loaders WORKER...: each has more to load than it will get to.
start_loaders() {
	local worker

	loaders=()
	for worker; do
		kv tree load < <(pairs "$worker" 10000000 3>&-) >"synced.$worker" 3>&- &
		loaders+=($!)
	done
	for worker; do wait_until grep -qx 8000 "synced.$worker"; done
}

kill_loaders() {
	kill -KILL "${loaders[@]}"
	wait "${loaders[@]}" || true
}

# has_prefixes WORKER...: the tree has each worker's first lines, the synced ones among them.
has_prefixes() {
	local worker count

	kv tree scan >all
	sort -cnu all
	for worker; do
		grep "$worker " all | sort -nk2 >own
		count=$(wc -l <own)
		((count >= $(tail -n 1 "synced.$worker")))
		pairs "$worker" "$count" | cmp - own
	done
}

@test "keys are put, replaced, deleted and scanned" {
	local top=18446744073709551615

	kv tree put 5 50
	kv tree put $top 0
	kv tree put 1 10
	kv tree put 5 51
	[ "$(kv tree scan)" = $'1 10\n5 51\n'"$top 0" ]
	[ "$(kv tree scan 2 5)" = '5 51' ]
	kv tree delete 5
	run -1 kv tree delete 5
	run -1 kv tree get $top 5 1
	[ "$output" = "$top 0"$'\n1 10' ]
	[ "$(ls)" = tree ]
}

@test "the example of bufpool(7) builds and runs" {
	bufctl remove
	cp "$ROOT"/opt/share/doc/bufpool/{kv.c,btree.[ch]} .
	# shellcheck disable=SC2086,SC2317 # Lists of words; the example calls it.
	cc() { command ${CC:-cc} ${CFLAGS-} "$@" ${LDFLAGS-}; }
	run -0 eval "$(example bufpool.7 btree |
		sed "s/first/$POOL/; s/pkg-config \(.*\) bufpool/flags \1/")"
	[ "${lines[-1]}" = '7 49' ]
}

@test "wrong keys, files and page sizes are refused" {
	run -1 kv tree put 0 1
	[[ $output == *"keys begin at 1" ]]
	run -2 kv tree put -1 1
	echo 'some text' | tee text >copy
	run -1 kv text put 1 1
	[[ $output == *"is no tree"* ]]
	cmp text copy
	pairs 0 1000 | kv rootless load
	dd if=/dev/zero of=rootless bs=4K count=1 conv=notrunc
	run -1 kv rootless scan
	[[ $output == *"is damaged"* ]]
	bufctl remove
	bufctl create --size 1M --page-size 8K
	run -1 kv tree get 1
	[[ $output == *"page size" ]]
}

@test "eight processes build three levels, while another finds every old key" {
	local worker pid pids=() keys

	pairs 9 3000 >old
	kv tree load <old
	mapfile -t keys < <(cut -d ' ' -f 1 old)
	for worker in {0..7}; do
		pairs "$worker" 8000 >"new.$worker"
		kv tree load <"new.$worker" >/dev/null 3>&- &
		pids+=($!)
	done
	for pid in "${pids[@]}"; do
		until has_ended "$pid"; do kv tree get "${keys[@]}" | cmp - old; done
		wait "$pid"
	done
	[ "$(od -An -tu4 -j24 -N4 tree)" -eq 2 ]
	kv tree scan | cmp - <(sort -n old new.*)
	kv tree delete "${keys[@]}"
	kv tree scan 5000000 60000000 | cmp - <(sort -n new.* | awk '$1 >= 5000000 && $1 <= 60000000')
}

@test "killed processes leave a sound tree with all that they had put" {
	start_loaders 0 1 2
	kill_loaders
	start_loaders 3 4 5
	kill_loaders
	has_prefixes {0..5}
	bufctl check
}

@test "the tree outlives its segment" {
	local round

	for round in '0 1 2' '3 4 5'; do
		# shellcheck disable=SC2086 # It is a list of words.
		start_loaders $round
		kill_loaders
		rm "/dev/shm/bufpool.$POOL"
		[ -s bufpool.journal ]
		new_pool
	done
	has_prefixes {0..5}
	[ ! -e bufpool.journal ]
}
