#!/usr/bin/env bats
# Tests that the README and the manual agree with the code.

load helper
load installed

INTERNALS=$SRCDIR/man/bufpool-internals.7

render() {
	mandoc -Tascii -Owidth=200 "$@" | sed 's/.\x08//g'
}

commands_in() {
	sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p'
}

# Prints standard input without its layout.
squeeze() {
	tr -d ' \t\n'
}

@test "the README and bufpool(7) show the example worker as it is" {
	require mandoc
	example=$(squeeze <"$SRCDIR/man/counter.c")
	[[ $(squeeze <"$SRCDIR/README") == *"$example"* ]]
	[[ $(render "$SRCDIR/man/bufpool.7" | squeeze) == *"$example"* ]]
}

@test "the README and bufpool-python(7) show the Python examples as they are" {
	[[ $(squeeze <"$SRCDIR/README") == *"$(squeeze <"$SRCDIR/man/counter.py")"* ]]
	[[ $(displays <"$SRCDIR/man/bufpool-python.7") == *"$(<"$SRCDIR/man/votes.py")"* ]]
}

@test "bufpool-log(7) quotes the log's code as it is" {
	code=$(squeeze <"$SRCDIR/bin/bufbench/bank/wal.c")
	# shellcheck disable=SC2016 # It is for awk.
	run -0 awk '/^\.Ed/ { shown = 0; print "" } shown { printf "%s", $0 } /^\.Bd/ { shown = 1 }' \
		"$SRCDIR/man/bufpool-log.7"
	[ "${#lines[@]}" -gt 0 ]
	for excerpt in "${lines[@]}"; do
		[[ $code == *"$(squeeze <<<"$excerpt")"* ]] || { echo "$excerpt" && false; }
	done
}

@test "every function's page shows the prototype in its header" {
	require mandoc
	headers=$(cat "$SRCDIR"/lib/include/bufpool{,-admin}.h | tr '\n' ' ')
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
	run -0 grep -ohE '\bBP_[A-Z_]+' "$SRCDIR"/lib/include/bufpool{,-admin}.h
	for name in "${lines[@]}"; do
		grep -qw "$name" "$SRCDIR"/man/*.3 || { echo "$name is missing" && false; }
	done
}

@test "bufpool(7) leads to every other page" {
	for page in "$SRCDIR"/man/*.[1-8]; do
		name=${page##*/}
		[ "$name" != bufpool.7 ] || continue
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

@test "every page is clean, fits 80 columns, and is installed" {
	require mandoc
	mandoc -Tlint -Wwarning "$SRCDIR"/man/*.[1-8]
	for page in "$SRCDIR"/man/*.[1-8]; do
		echo "$page"
		mandoc -Tascii "$page" | sed 's/.\x08//g' |
			awk 'length > 80 { print; wide = 1 } END { exit wide }'
		grep -qwF "man/${page##*/}" "$SRCDIR/man/local.mk"
	done
}

@test "the function pages name no function that the headers lack" {
	diff <(declared_functions) <(sed -n 's/^\.Nm \(bp_[a-z_]*\).*/\1/p' "$SRCDIR"/man/*.3 | sort)
}

@test "every function page gives its errors and what a death leaves" {
	for page in "$SRCDIR"/man/*.3; do
		echo "$page"
		[ -n "$(section 'RETURN VALUES' "$page")" ]
		[ -n "$(section 'After a death' "$page")" ]
		section ERRORS "$page" | grep -qE '\bEr E[A-Z]+|can(not)? fail'
	done
}

@test "every error that the library raises is in the manual" {
	run -0 grep -ohP '\bfail\(\s*-\KE[A-Z]+' "$SRCDIR"/lib/*/*.[ch]
	for name in "${lines[@]}"; do
		grep -qE "\bEr .*\b$name\b" "$SRCDIR"/man/*.3 "$SRCDIR/man/bufpool.7" ||
			{ echo "$name is missing" && false; }
	done
}

@test "every statistic and setting is in the manual" {
	require jq
	bufctl create "$POOL" --size 1M
	set -o pipefail
	bufctl stat "$POOL" --json | jq -er 'keys[]' >names
	bufctl get "$POOL" --json | jq -er '.settings[].name' >>names
	while read -r name; do
		grep -qE "\bCm (.* )?$name\b" "$SRCDIR"/man/{bp_{stats,settings,resize_tier}.3,bufctl.1} ||
			{ echo "$name is missing" && false; }
	done <names
}

@test "each program's page has the commands and options of its --help, and no others" {
	require mandoc
	for page in "$SRCDIR"/man/*.1; do
		program=$(basename "$page" .1)
		echo "$program"
		"$program" --help >help
		for command in $(commands_in <help); do
			grep -qE "^\.(It Cm|Cm|Ss) $command\b" "$page" || { echo "$command" && false; }
			"$program" "$command" --help >>help
		done
		grep -oP -- '--\K[a-z][a-z-]+' help | sort -u >offered
		render "$page" | grep -oP -- '--\K[a-z][a-z-]+' | sort -u >mentioned
		grep '^\.It ' "$page" | grep -oP '\bFl -\K[a-z][a-z-]+' | sort -u >described
		run -0 comm -23 offered mentioned
		[ -z "$output" ]
		run -0 comm -13 offered described
		[ -z "$output" ]
	done
}

@test "the map in bufpool-internals(7) is the tree" {
	cd "$SRCDIR"
	shopt -s nullglob
	diff <(printf '%s\n' {shm,lib}/*.[ch] {shm,lib,tests}/*/ bin/* |
		sed 's/\.[ch]$//; s,/$,,; /[.~]/d' | sort -u) \
		<(awk '$1 == ".It" && $2 == "Pa" { print $3 }' "$INTERNALS" | sort)
}

@test "bufpool-internals(7) has the parts, lock order and invariants of the code" {
	require mandoc
	diff <(sed -n '/^enum part/,/PART_COUNT/s/^\t\(PART_[A-Z_]*\),.*/\1/p' "$SRCDIR/shm/base/parts.h") \
		<(awk '$1 == ".It" && $3 ~ /^PART_/ { print $3 }' "$INTERNALS")

	head=$(sed '/\*\//q; s/^ \*//' "$SRCDIR/shm/base/layout.h" | squeeze)
	order=$(section 'Lock order' "$INTERNALS" | sed -n 's/^\.It Sy \(.*\) Ta .*/\1/p' |
		sed 's/ Ta .*//' | paste -sd , | squeeze)
	[[ $head == *"Lockorder:$order."* ]]

	invariants=${head#*verifies:}
	[[ $(render "$INTERNALS" | squeeze) == *"livepool.${invariants%Lockorder:*}Thefourth"* ]]
}

@test "the names that bufpool-internals(7) quotes are in the code" {
	run -0 grep -ohP '(^\.| )(Va|Dv|Fn) \K\w+' "$INTERNALS"
	for name in "${lines[@]}"; do
		grep -qw "$name" "$SRCDIR"/{shm,lib}/*/*.[ch] || { echo "$name is gone" && false; }
	done
}

@test "the files that bufpool-internals(7) names are in the tree" {
	run -0 grep -ohP '^\.Pa \K(shm|lib|tests)/\S+' "$INTERNALS"
	for name in "${lines[@]}"; do
		[ -e "$SRCDIR/$name" ] || { echo "$name is gone" && false; }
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
