#!/usr/bin/env bats
# Checks the protocol models in tests/models exhaustively, and that each check can fail.

load helper

setup() {
	common_setup
	require spin
}

# search MODEL OPTIMIZATION [-DFLAG]: leaves the verifier's report in $output.
search() {
	cp "$SRCDIR/tests/models/$1.pml" .
	spin "${@:3}" -a "$1.pml"
	cc "$2" -w -DSAFETY -DNOFAIR -DNOREDUCE -o pan pan.c
	# The models test for a hang themselves, since a killed process never reaches an end state.
	run ./pan -E -n -m1000000 -w22
	echo "$output"
}

holds() {
	search "$1" -O1
	[[ $output == *"errors: 0"* ]]
	[[ $output != *"too small"* && $output != *"Search not completed"* ]]
}

# is_caught MODEL FLAW ASSERTION: a part of the text of the assertion that must fail.
is_caught() {
	search "$1" -O0 "-DBREAK_$2"
	[[ $output == *"errors: 1"* ]]
	grep 'assertion violated' <<<"$output" | grep -qF "$3"
}

@test "the page lock excludes, and eviction spares what is held" {
	holds pagelock
}

@test "no wake-up is lost, and a death costs a few timeouts" {
	holds wake
}

@test "repair is right although repairers die" {
	holds repair
}

@test "a record is freed only for the dead, and comes empty to its next process" {
	holds process
}

@test "a sync stores every commit that was seen, and no other, although two die" {
	holds journal
}

@test "flaws in the journal are caught" {
	is_caught journal PUBLISH_BEFORE_COMMIT committed
	is_caught journal ROLLBACK_KEEPS_NOTE committed
	is_caught journal NO_RING_REPAIR stored
	is_caught journal UNLOCK_BEFORE_RING_REPAIR stored
	is_caught journal ROOM_BEFORE_COPY committed
	is_caught journal CURSOR_BEFORE_WRITE stored
	is_caught journal CURSOR_READ_AFTER_SYNC stored
	is_caught journal NO_REWRITE stored
}

@test "flaws in the page lock are caught" {
	is_caught pagelock LOOK_BEFORE_ANNOUNCE granted
	is_caught pagelock NO_SECOND_LOOK granted
	is_caught pagelock CLEAR_REPINNED_GROUP granted
	is_caught pagelock EMPTY_REPINNED granted
}

@test "flaws in waking are caught" {
	is_caught wake FLAG_WITHOUT_COMPARE timeouts
	is_caught wake SILENT_WITHDRAWAL timeouts
	is_caught wake FORGET_OTHER_SLEEPERS timeouts
	is_caught wake NO_PROBE timeouts
}

@test "flaws in repair are caught" {
	is_caught repair UNLOCK_BEFORE_UNDO committed
	is_caught repair RETIRE_BEFORE_RESTORE committed
	is_caught repair LIVE_BEFORE_SAVED committed
	is_caught repair FORGET_BEFORE_UNLOCK finished
	is_caught repair REPAIR_WITHOUT_LOCK ''
}

@test "flaws in process records are caught" {
	is_caught process NO_SERIAL dead
	is_caught process TWO_REPAIRERS dead
	is_caught process UNLOCK_BEFORE_FREE dead
	is_caught process TAKE_WITHOUT_LOOK has_file
	is_caught process FREE_RECORD_FIRST state
	is_caught process CHILD_KEEPS_LOCK state
	is_caught process NO_IO_LOCK flying
	is_caught process SUBMIT_BEFORE_NOTE flying
	is_caught process FREE_RECORD_IN_FLIGHT slot_owner
}
