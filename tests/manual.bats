#!/usr/bin/env bats
# The README and the manual agree with the code.

load helper

render() {
	mandoc -Tascii -Owidth=200 "$@" | sed 's/.\x08//g'
}

# Text without its layout.
squeeze() {
	tr -d ' \t\n'
}

@test "the README and bufpool(7) show the example worker as it is" {
	example=$(squeeze <"$SRCDIR/man/counter.c")
	[[ $(squeeze <"$SRCDIR/README") == *"$example"* ]]
	[[ $(render "$SRCDIR/man/bufpool.7" | squeeze) == *"$example"* ]]
}

@test "bufpool-log(7) quotes the log's code as it is" {
	code=$(squeeze <"$SRCDIR/bin/bufbench/wal.c")
	# shellcheck disable=SC2016 # It is for awk.
	run -0 awk '/^\.Ed/ { shown = 0; print "" } shown { printf "%s", $0 } /^\.Bd/ { shown = 1 }' \
		"$SRCDIR/man/bufpool-log.7"
	[ "${#lines[@]}" -gt 0 ]
	for excerpt in "${lines[@]}"; do
		[[ $code == *"$(squeeze <<<"$excerpt")"* ]] || { echo "$excerpt" && false; }
	done
}

@test "every function's page shows the prototype in its header" {
	headers=$(cat "$SRCDIR"/lib/bufpool{,-admin}.h | tr '\n' ' ')
	run -0 declared_functions
	[ "${#lines[@]}" -gt 0 ]
	for name in "${lines[@]}"; do
		echo "$name"
		page=$(grep -lE "^\.Nm $name( ,)?\$" "$SRCDIR"/man/*.3)
		prototype=$(grep -oE "(const )?[a-z0-9_]+ \*?$name\([^)][^;]*;" <<<"$headers" | squeeze)
		[ -n "$prototype" ]
		[[ $(render "$page" | squeeze) == *"$prototype"* ]]
	done
}

@test "every constant in the headers is in the manual" {
	run -0 grep -ohE '\bBP_[A-Z_]+' "$SRCDIR"/lib/bufpool{,-admin}.h
	for name in "${lines[@]}"; do
		grep -qw "$name" "$SRCDIR"/man/*.3 || { echo "$name is missing" && false; }
	done
}

@test "bufpool(7) leads to every other page" {
	for page in "$SRCDIR"/man/*.[13]; do
		name=${page##*/}
		grep -qE "Xr ${name%.*} ${name##*.}" "$SRCDIR/man/bufpool.7" || { echo "$name" && false; }
	done
}

@test "every reference to a page of ours has a target" {
	run -0 grep -ohE '\bXr (bp_|buf|bgwriter)[a-z_-]* [1-8]' "$SRCDIR"/man/*.[1-8]
	for reference in "${lines[@]}"; do
		read -r _ name section <<<"$reference"
		grep -qE "^\.Nm $name( ,)?\$" "$SRCDIR"/man/*."$section" || { echo "$reference" && false; }
	done
}

@test "quickstart refuses wrong usage before it does anything" {
	run -0 quickstart --help
	[[ $output == Usage:* ]]
	run -2 quickstart
	run -2 quickstart demo test
	run -2 quickstart --no demo
	[[ $output == *"unexpected argument: --no"* ]]
}
