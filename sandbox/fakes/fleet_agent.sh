# What the scripted agent does in a fleet. The remote's hooks use `spring` too.

# Holds whoever is the first to come to the point NAME once the test has set a trap there, and leaves it TASK's name.
spring() {
    mv "$WORLD/$1.trap" "$WORLD/$1.sprung" 2>/dev/null || return 0
    echo "$2" >"$WORLD/$1.task"
    touch "$WORLD/$1.reached"
    while [ -d "$WORLD" ] && [ ! -e "$WORLD/$1.go" ]; do sleep 0.05; done
}

begin() {
    TASK=$(field task <"$LYX_STEP")
    echo "$TASK $ROLE ${HOME##*/} $(date +%s.%N)" >>"$WORLD/steps"
    spring "$ROLE" "$TASK"
    [ ! -e "$WORLD/$TASK.holds" ] || hold "$TASK"
    [ ! -e "$WORLD/sleep" ] || sleep "$(cat "$WORLD/sleep")"
    ! rm "$WORLD/$TASK.limited" 2>/dev/null || exit 75
}

# Two tasks that want one port each pass alone, and fail once they are merged.
take_port() {
    port=$1
    while grep -qsx "port $port" tasks/*; do port=$((port + 100)); done
    mkdir -p tasks
    { echo "port $port" && sed 1d "$WORLD/$TASK.wants"; } >"tasks/$TASK"
    report
}

on_implement() { begin && take_port "$(sed 1q "$WORLD/$TASK.wants")"; }
on_recover() { begin && take_port "$(sed 1q "$WORLD/$TASK.wants")"; }
on_judge() { begin && approve; }
