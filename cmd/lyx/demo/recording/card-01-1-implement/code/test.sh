. ./duration.sh

failures=0

# expect OUTPUT COMMAND...
expect() {
    wanted=$1
    shift
    got=$("$@" 2>&1)
    [ "$got" = "$wanted" ] && return
    echo "FAIL: $* gave '$got', not '$wanted'"
    failures=$((failures + 1))
}

expect "0s" format_duration 0
expect "1h 2m 5s" format_duration 3725
expect 3725 parse_duration "1h 2m 5s"
expect 5400 parse_duration 90m
expect 480 parse_duration 08m
expect "not a duration: 5x" parse_duration 5x
expect "not a duration: " parse_duration ""

echo "$failures failed"
[ "$failures" = 0 ]
