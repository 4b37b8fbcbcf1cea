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

echo "$failures failed"
[ "$failures" = 0 ]
