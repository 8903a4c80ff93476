#!/usr/bin/env bats
# Tests that JSON is valid and exact for empty lists, long lists and hostile text, in any locale.
# shellcheck disable=SC2154 # bats and tools.bash set these variables.

load helper
load tools

LISTER=$BUILDDIR/tests/programs/lister
HOSTILE=$'"]},{[\\ \\x41\b\f\n\r\t\x01\x1f\e[31m\x7f \xc3\xa9\xc2\x9b\xf0\x9f\x98\x80 \xff\xc0\x80\xed\xa0\x80\xe2\x82'
AS_JSON='"\"]},{[\\ \\x41\b\f\n\r\t\u0001\u001f\u001b[31m\u007f \u00e9\u009b\ud83d\ude00 '
AS_JSON+='\\xff\\xc0\\x80\\xed\\xa0\\x80\\xe2\\x82"'

# jq takes some raw control characters in strings, which JSON forbids.
strictly_is() {
	cat >document
	! LC_ALL=C grep -q $'[\x01-\x09\x0b-\x1f]' document && json_is "$1" <document
}

@test "an empty list is an empty array" {
	new_pool
	bufctl list --json --match "$POOL-none" | json_is '. == {pools: []}'
	bufctl files --json | json_is '. == {files: []}'
	bufctl buffers --json --dirty | json_is '. == {buffers: []}'
	run -0 "$LISTER" lines
	[ -z "$output" ]
}

@test "a hostile path is the same string in every listing and locale" {
	new_pool
	truncate -s 8K "$HOSTILE"
	bufctl prewarm "$HOSTILE"
	for locale in C C.UTF-8; do
		filter=".[] | length > 0 and all(.path | endswith($AS_JSON))"
		LC_ALL=$locale bufctl files --json | strictly_is "$filter"
		LC_ALL=$locale bufctl buffers --used --json | strictly_is "$filter"
		LC_ALL=$locale bufctl map "$POOL" "$HOSTILE" --json | strictly_is "$filter"
	done
}

@test "values keep their types, and what is empty or infinite is null" {
	"$LISTER" json "" 12 "$HOSTILE" | strictly_is ".rows == [
		{number: 0, odd: false, inverse: null, mixed: null, text: null},
		{number: 1, odd: true, inverse: 1, mixed: \"12\", text: \"12\"},
		{number: 2, odd: false, inverse: 0.5, mixed: $AS_JSON, text: $AS_JSON}]"
}

@test "a streamed list is the same document, wherever its batches end" {
	for count in 0 1 1023 1024 1025 2048 2049; do
		mapfile -t texts < <(yes '}]"[{' | head -n $count)
		"$LISTER" stream "${texts[@]}" >streamed
		json_is ".rows | map(.number) == [range($count)]" <streamed
		"$LISTER" json "${texts[@]}" | cmp - streamed
	done
}

@test "JSON lines have each row once, as an object on a line of its own" {
	"$LISTER" lines a "$HOSTILE" "" $'\n' e >rows
	jq -Rn '[inputs | fromjson]' rows >parsed
	json_is "map(.text) == [\"a\", $AS_JSON, null, \"\\n\", \"e\"]" <parsed
}

@test "a plain table has one line for a hostile row, and none without rows" {
	for locale in C C.UTF-8; do
		for format in text render; do
			LC_ALL=$locale run -0 "$LISTER" $format "$HOSTILE"
			[[ ${#lines[@]} == 2 && $output != *[$'\e\r\t\x7f\xff']* ]]
			LC_ALL=$locale run -0 "$LISTER" $format
			[ -z "$output" ]
		done
	done
}

@test "a streamed plain table keeps its columns after the first batch" {
	bufctl create "$POOL" --size 10M
	bufctl buffers "$POOL" --output buffer,page,holders,dirty >rows
	[ "$(sed -n '1001s/1000/1200/p' rows)" = "$(sed -n 1201p rows)" ]
	grep -q '^ *1200 ' rows
}
