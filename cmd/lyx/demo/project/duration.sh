# Durations for people. Source this file.

# format_duration 3725 prints "1h 2m 5s".
format_duration() {
    text=
    [ "$1" -ge 3600 ] && text="$(($1 / 3600))h "
    [ "$1" -ge 60 ] && text="$text$(($1 % 3600 / 60))m "
    echo "$text$(($1 % 60))s"
}
