#!/usr/bin/env bats
# Tests bufbench replay on traces whose columns the options name.
# shellcheck disable=SC2154 # bats sets $stderr.

load helper
load installed
load tools

# counts_are 'ACCESSES WRITES PAGES' COMMAND: the shell command replays so many.
counts_are() {
	run -0 bash -c "$2 --no-headings --output accesses,write_accesses,distinct_pages"
	[ "$(xargs <<<"$output")" = "$1" ] || { echo "$2: $output, not $1" && false; }
}

# gives 'ACCESSES WRITES PAGES' TEXT OPTION...
gives() {
	printf %b "$2" >trace
	counts_are "$1" "bufbench replay trace --buffers 16 ${*:3}"
}

# rejects MESSAGE TEXT OPTION...
rejects() {
	printf %b "$2" >trace
	refuses 1 "$1" bufbench replay trace --buffers 16 "${@:3}"
}

# misused MESSAGE OPTION...
misused() {
	refuses 2 "$1" bufbench replay /dev/null --buffers 16 "${@:2}"
}

@test "the manual's line replays ARC's blocks" {
	printf '%s\n' '0 16 0 0' '15 2 0 1' '160 33 0 2' >P3.lis
	line=$(example bufbench.1 arc)
	counts_are '6 0 5' "$line"
	counts_are '51 0 50' "${line//512/page}"
	counts_are '9 0 8' "$line --page-size 4K"
}

@test "the manual's line replays MSR Cambridge's bytes, with or without a header" {
	printf '128000000000000001,%s,100\r\n' hm,0,Read,8192,8192 hm,0,Write,16383,2 \
		hm,1,Read,8192,512 web,0,Write,8192,512 hm,0,Read,90000,0 >hm_0.csv
	counts_are '5 3 4' "$(example bufbench.1 msr)"
	sed -i '1i Timestamp,Hostname,DiskNumber,Type,Offset,Size,ResponseTime' hm_0.csv
	counts_are '5 3 4' "$(example bufbench.1 msr)"
}

@test "the manual's lines replay libCacheSim's disks and objects" {
	printf '%s\n' version,time,op,size,lbn 1,7,2a,512,16 1,7,28,8192,17 1,8,2A,1024,47 \
		>cloudPhysicsIO.csv
	counts_are '5 3 3' "$(example bufbench.1 libcachesim)"
	printf '%s\n' '# time, object, size, next_access_vtime' '0, 18446744073709551615, 70000, 3' \
		'0, user:7, 10, -1' '1, 18446744073709551615, 70000, -1' >twitter_cluster52.csv
	counts_are '3 0 2' "$(example bufbench.1 objects)"
}

@test "a table gives the same misses as its pages in the recorded format" {
	awk 'BEGIN { for (i = 1; i < 3000; i++) {
		op = i % 3 ? "r" : "w"; file = i % 2; page = i * i % 97
		print op ",disk" file "," page * 8192 + 100 ",8192" >"table"
		print op, file, page; print op, file, page + 1 } }' >pages
	run -0 bufbench replay table --buffers 64 --policy lru --json --column-op 1 --column-file 2 \
		--column-offset 3 --column-length 4
	[ "$output" = "$(bufbench replay pages --buffers 64 --policy lru --json)" ]
}

@test "tables are read as people save them" {
	for text in 'op,page\nr,1\nw,2' '\xef\xbb\xbfOp;Page\r\n;\r\nREAD; 1 \r\nWrite;2;\r\n' \
		'# note\n\n op  page\n r \t1\nw 2\n' 'op\tnote\tpage\nr\t\t1\nw\ta b\t2\n' \
		'"page","a;b","op"\n"1","x,""y""","r"\n2,#,w\n' 'op|page\rr|1\rop|page\rw|2\r' \
		'#op,page\nr,1\n#r,3\nw,2\n' 'op,page,\t\nr,1\nw,2\n' \
		'sep=;\nop;a,b;page\nr;;1\nw;;2\n'; do
		gives '2 1 2' "$text" --column-op op --column-page page
	done
	gives '2 0 2' '#N/A,1\n5,2\n' --column-page 2
	rejects "'#REF!' in column 1" '1,1\n#REF!,2\n' --column-page 1
	rejects --skip-lines 'Run 1,,\n1,2,3\n' --column-page 2
	gives '1 0 1' 'My trace\n\n5\n' --skip-lines 1
}

@test "files and objects are any text" {
	gives '5 0 4' '#a,1\n"a,b",1\n# note\na#b,1\nA#b,1\n#a,1\n' --column-object 1
	gives '3 0 3' 'a,bc,1\nab,c,1\nbc,a,1\n' --column-file 1,2 --column-page 3
	gives '2 0 2' 'a,x,1\nb,x,1\n' --column-file 1 --column-object 2
	rejects "spreadsheet's error" '1,#N/A\n' --column-object 2
	rejects 'is empty' '1,\n' --column-object 2
	rejects 'rounded number' '1,1.30532E+19\n' --column-object 2
	rejects --column-object '1,a\n' --column-page 2
}

@test "an ambiguous table gets a message that names the option" {
	rejects --header 'key\nother\n' --column-object 1
	gives '1 0 1' 'key\nother\n' --column-object 1 --header yes
	gives '2 0 2' 'key\nother\n' --column-object 1 --header no
	rejects --delimiter '1,5;2\n' --column-page 2
	gives '1 0 1' '1,5;2\n' --column-page 2 --delimiter "';'"
	rejects --op-skip 'get,1\n' --column-op 1 --column-page 2
	gives '2 1 1' 'get,1\nflush,\nSET,1\n' --column-op 1 --column-page 2 --op-read get \
		--op-write set,add --op-skip flush
	rejects "more than one column is named 'a'" 'a,A\n1,2\n' --column-page a
	rejects "no column is named 'c'" 'a,b\n1,2\n' --column-page c
	rejects --skip-lines 'Title\n1,2\n' --column-page 2
	rejects 'line 2: the first row has 2 fields' '1,512\n1,4,096\n' --column-offset 2
	rejects 'line 2: the first row has 3 fields' '1,512,9\n1,51' --column-offset 2
	rejects 'the same column' 'a,b\n' --column-offset a --column-length 1
	rejects 'not closed' '1,"a\nb"\n' --column-page 1
	for text in '1 8 0 0\n' '1,hm,0,Read,0,512,1\n' 'time,id,size\n0,1,2\n'; do
		rejects --column-offset "$text"
	done
}

@test "options that leave a doubt or disagree are refused" {
	misused 'give --length-unit' --column-page 1 --column-length 2
	misused 'give --length-unit' --column-offset 1 --column-length 2 --offset-unit 512
	misused 'give --offset-unit' --column-offset 1 --column-length 2 --length-unit 512
	misused 'give one of' --column-file 1
	misused 'give one of' --column-page 1 --column-offset 2
	misused 'given twice' --column-page 1 --column-page 2
	misused 'does not go with' --column-object 1 --column-length 2
	misused 'needs --column-offset' --column-page 1 --offset-unit 512
	misused 'need --column-op' --column-page 1 --op-read get
	misused 'in two of' --op-read a --op-write A
	misused 'needs a number' --column-page id --header no
	misused --column-page --column-page 0
	misused --column-page --column-page ''
	misused --offset-unit --column-offset 1 --offset-unit 0
	misused --delimiter --column-page 1 --delimiter ab
	misused --header --column-page 1 --header maybe
}

@test "input past a limit is refused before it is played" {
	local range=(--column-offset 1 --column-length 2) most=18446744073709551615

	gives '16384 0 16384' '0,1073741824\n' "${range[@]}" --page-size 64K
	rejects 'limit of 1 GiB' '0,1073741825\n' "${range[@]}"
	rejects 'limit of 1 GiB' '0,36028797018963968\n' "${range[@]}" --offset-unit 1 --length-unit 512
	rejects 'not a whole number' '0,-1\n' "${range[@]}"
	gives '1 0 1' "$most,1\n" "${range[@]}"
	rejects '64 bits' "$most,2\n" "${range[@]}"
	rejects '64 bits' "$most\n" --column-offset 1 --offset-unit 512
	gives '1 0 1' "$most\n" --column-page 1
	rejects '64 bits' "$most,2\n" --column-page 1 --column-length 2 --length-unit page
	gives '1 0 1' "$(printf %065536d 1)" --column-object 1
	rejects 'limit is 65536' "$(printf %065537d 1)" --column-object 1
	gives '1 0 1' "$(seq -s , 256)" --column-page 256
	rejects 'over 256 fields' "$(seq -s , 257)" --column-page 1
	misused 'at most 16' --column-file "$(seq -s , 17)"
	misused 'at most 64' --op-read "$(seq -s , 65)"
}
