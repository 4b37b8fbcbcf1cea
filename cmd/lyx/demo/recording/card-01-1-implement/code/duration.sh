# Durations for people. Source this file.

# format_duration 3725 prints "1h 2m 5s".
format_duration() {
    text=
    [ "$1" -ge 3600 ] && text="$(($1 / 3600))h "
    [ "$1" -ge 60 ] && text="$text$(($1 % 3600 / 60))m "
    echo "$text$(($1 % 60))s"
}

# parse_duration "1h 2m 5s" prints 3725.
parse_duration() {
    total=0
    for part in ${1:-''}; do
        number=${part%[hms]}
        case $number in
            '' | "$part" | *[!0-9]*) echo "not a duration: $part" >&2; return 1 ;;
        esac
        case $part in
            *h) total=$((total + $number * 3600)) ;;
            *m) total=$((total + $number * 60)) ;;
            *s) total=$((total + $number)) ;;
        esac
    done
    echo "$total"
}
