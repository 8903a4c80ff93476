#!/usr/bin/env bats
# Tests the product as its users get it: installed, found through pkg-config, with no build tree.

load helper
load installed

setup_file() {
	install_product
	cd "$BATS_FILE_TMPDIR" || return
	compile "${CC:-cc}" -o counter "$SRCDIR/man/counter.c"
	compile "${CC:-cc}" -o stripe "$SRCDIR/tests/programs/stripe.c"
}

teardown_file() {
	remove_product
}

setup() {
	common_setup
	PATH=$ROOT/opt/bin:$BATS_FILE_TMPDIR:$PATH
}

exported() {
	nm -D --defined-only "$ROOT/opt/lib/libbufpool.so" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

count_is() {
	[ "$(od -An -tu8 counter.dat)" -eq "$1" ]
}

# within_limit BUFFERS PAGE_SIZE UNDO_BYTES
within_limit() {
	local allocated=$(($(stat -c '%b * %B' "/dev/shm/bufpool.$POOL")))
	local limit=$(($1 * ($2 + 160) + (4 << 20) + $3))

	echo "$allocated bytes allocated for $1 buffers; the limit is $limit"
	((allocated >= $1 * $2 && allocated <= limit))
}

@test "the example worker loses no count among twenty copies" {
	ldd "$BATS_FILE_TMPDIR/counter" | grep -F "$ROOT/opt/lib/libbufpool.so"
	bufsuper "$POOL" --size 1M --workers 20 --once -- counter
	count_is 20
}

@test "the example worker names the pool that is missing" {
	BUFPOOL_NAME=$POOL run -1 counter
	[[ $output == "counter: "*"$POOL"* ]]
	[ ! -e counter.dat ]
}

@test "a statically linked worker shares a pool with a dynamically linked one" {
	# shellcheck disable=SC2046,SC2086 # These are lists of words.
	${CC:-cc} ${CFLAGS-} $(flags --cflags) -o static "$SRCDIR/man/counter.c" ${LDFLAGS-} \
		-Wl,-Bstatic $(flags --static --libs) -Wl,-Bdynamic
	run -0 ldd static
	[[ $output != *libbufpool* ]]
	bufctl create "$POOL" --size 1M
	BUFPOOL_NAME=$POOL ./static
	BUFPOOL_NAME=$POOL counter
	count_is 2
}

@test "each header stands alone in C99 and in C++" {
	CXX=${CXX:-c++}
	require "${CXX%% *}"
	for header in bufpool.h bufpool-admin.h; do
		printf '#include <%s>\n#include <stdio.h>\nint main(void) { return puts(bp_version()) < 0; }\n' \
			"$header" | tee version.c >version.cc
		compile "${CC:-cc}" -std=c99 -o in-c version.c
		compile "$CXX" -std=c++11 -o in-c++ version.cc
		[ "$(./in-c)" = "$(flags --modversion)" ]
		[ "$(./in-c++)" = "$(flags --modversion)" ]
	done
}

@test "the library exports what the headers declare, and nothing else" {
	diff <(declared_functions) <(exported)
}

# needed_versions PROGRAM: the library's version nodes that it binds.
needed_versions() {
	objdump -p "$1" | grep -oE 'BUFPOOL_[0-9.]+' | sort | xargs
}

@test "a program that calls only the functions of 1.0.0 binds only their version" {
	{
		echo '#include <bufpool-admin.h>'
		echo 'void (*functions[])(void) = {'
		declared_functions | grep -vxE 'bp_(abandon|backup|events|extend|histograms|interruptible)' |
			grep -vxE 'bp_(keep|prefetch_pages|recover|undo_all)' |
			sed 's/.*/(void (*)(void))&,/'
		echo '};'
		echo 'int main(int argc, char **argv) { return !argv || !functions[argc]; }'
	} >old.c
	compile "${CC:-cc}" -o old old.c
	[ "$(needed_versions old)" = BUFPOOL_1.0 ]
	[ "$(needed_versions "$BATS_FILE_TMPDIR/counter")" = "BUFPOOL_1.0 BUFPOOL_1.1" ]
}

@test "every exported function and every program has a page" {
	run -0 exported
	[ "${#lines[@]}" -gt 0 ]
	for name in "${lines[@]}"; do
		grep -w "^\.Nm $name" "$ROOT/opt/share/man/man3/$name.3"
	done
	for program in "$ROOT"/opt/bin/*; do
		[ -s "$ROOT/opt/share/man/man1/${program##*/}.1" ]
	done
}

@test "the example of bufpool(7) builds and counts" {
	cp "$ROOT"/opt/share/doc/bufpool/counter.c .
	# shellcheck disable=SC2086,SC2317 # Lists of words; the example calls it.
	cc() { command ${CC:-cc} ${CFLAGS-} "$@" ${LDFLAGS-}; }
	run -0 eval "$(example bufpool.7 first |
		sed "s/ first / $POOL /; s/pkg-config \(.*\) bufpool/flags \1/")"
	[ "${lines[-1]}" -eq 8 ]
}

@test "the examples of the function pages do what they say" {
	require jq
	local page name

	for page in "$SRCDIR"/man/*.3; do
		name=$(basename "$page" .3)
		section EXAMPLES "$page" | displays | sed "s/\"shop\"/\"$POOL\"/" >"$name.inc"
		[ ! -s "$name.inc" ] || grep -F "#include \"$name.inc\"" "$SRCDIR/tests/programs/examples.c.in"
	done
	cp "$SRCDIR/tests/programs/examples.c.in" examples.c
	compile "${CC:-cc}" -o examples examples.c
	./examples "$POOL"
	bufctl stat "$POOL" --json | json_is '.size_bytes == 64 * 1048576 and .deaths == 0'
}

@test "uninstall leaves no file, and no folder of ours" {
	install_into "$PWD/root" install
	install_into "$PWD/root" uninstall
	run -0 find root ! -type d -o -name 'bufpool*'
	[ -z "$output" ]
}

@test "uninstall keeps a user's file in a folder of ours" {
	install_into "$PWD/root" install
	touch root/opt/share/doc/bufpool/notes
	install_into "$PWD/root" uninstall
	[ -e root/opt/share/doc/bufpool/notes ]
}

@test "eight workers copy the system's headers through 2 MiB in unaligned stripes" {
	require jq
	tar -cf headers.tar -C /usr include
	[ "$(stat -c %s headers.tar)" -gt $((4 << 20)) ]
	bufsuper "$POOL" --size 2M --workers 8 --once --keep -- stripe headers.tar copy.tar 8 5003
	cmp headers.tar copy.tar
	bufctl check "$POOL"
	bufctl stat "$POOL" --json | json_is '.evictions > 0 and .deaths == 0'
	within_limit 256 8192 $((8 * 8192))
}

@test "a new segment takes at most 160 bytes a buffer and 4 MiB beyond its pages" {
	for shape in '16 65536' '16 4096' '8192 4096'; do
		read -r buffers page_size <<<"$shape"
		bufctl create "$POOL" --size $((buffers * page_size)) --page-size "$page_size"
		within_limit "$buffers" "$page_size" 0
		bufctl remove "$POOL"
	done
}

@test "a large segment stays within the same limit" {
	(($(stat -f -c '%a * %S' /dev/shm) > (1 << 30))) || skip "/dev/shm has less than 1 GiB free"
	bufctl create "$POOL" --size 512M --page-size 4K --max-size 1T
	within_limit 131072 4096 0
}
