#!/usr/bin/env bats
# Tests that stored formats stay readable.
# Each sample is from the first release of its format. All releases must read it: never renew it.
# The sample of a page list is in test_list.c.

load helper
load tools

SAMPLES=$SRCDIR/tests/programs/samples

# body PAGE: its bytes, without the checksum.
body() {
	bufctl cat data | tail -c +$(($1 * 4096 + 1)) | head -c 4088
}

filled_with() {
	head -c 4088 /dev/zero | tr '\0' "$1"
}

@test "a checksummed file of 1.0.0 is read whole, and a changed byte is noticed" {
	cat "$SAMPLES/checksummed" >data
	bufctl verify --page-size 4K data
	new_pool --page-size 4K
	run -0 bufctl prewarm --checksum data
	[ "$output" = "data: loaded 3 pages (12 KiB)" ]
	cmp <(body 0) <(filled_with a)
	cmp <(body 1) <(filled_with '\0')
	cmp <(body 2) <(filled_with c)

	tr c d <"$SAMPLES/checksummed" >changed
	run -1 bufctl verify --page-size 4K changed
}

# The journal has two epochs, and every type of operation that changes a file or a name.
@test "a journal of version 1 is replayed by the next open, and a changed byte is noticed" {
	mkdir db
	touch db/data db/renamed
	echo kept >db/closed
	gzip -dc "$SAMPLES/journal.gz" >db/bufpool.journal
	cp -r db changed
	new_pool
	cmp <(bufctl cat db/data) <(printf first; head -c 4091 /dev/zero; printf second)
	cmp db/renamed <(printf 'cut\0\0')
	[ "$(cat db/closed)" = kept ]
	[ ! -e db/bufpool.journal ]

	printf x | dd of=changed/bufpool.journal bs=1 seek=4160 conv=notrunc
	run -1 bufctl cat changed/data
	[[ $output == *"is damaged"* ]]
	[ ! -s changed/data ]
}

@test "a trace of 1.0.0 is replayed whole, plain or as LZ4" {
	for name in trace trace.lz4; do
		run -0 bufbench replay "$SAMPLES/$name" --buffers 16 --policy clock --json
		json_is '.replay | map([.accesses, .write_accesses, .distinct_pages]) == [[16, 8, 11]]' <<<"$output"
	done
}
