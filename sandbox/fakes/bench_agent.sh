# shellcheck shell=bash
# A `command` agent that starts no process but `sleep`, and logs its own start and end in ~/<task>.log.
#   CARDS      how many independent cards it plans
#   PAUSE      the seconds that each card takes
#   STUMBLES   if set, card 2 needs a recovery, and the code's first review blocks
began=$EPOCHREALTIME
set -eu

IFS= read -rd '' step <"$LYX_STEP" || :
# Sets the variable $1 to that key's value in the JSON text $2, or to the first number of its list.
take() {
    [[ $2 =~ \"$1\":[[:space:][]*(\"([^\"]*)\"|([0-9]+)) ]]
    printf -v "$1" %s "${BASH_REMATCH[2]}${BASH_REMATCH[3]}"
}
for key in task row role round; do take $key "$step"; done
outputs=${step#*\"outputs\":}

report() { take report "$outputs"; printf -- '---\nstatus: %s\n---\nSee the change.\n' "$1" >"$report"; }
approve() { take "$1" "$outputs"; printf -- '---\nverdict: APPROVED\n---\nSound.\n' >"${!1}"; }

case $role in
discuss)
    take discussion "$outputs"
    printf '## %s\nSomething.\n' Goal Scope Decisions Constraints Assumptions 'Open risks' 'Acceptance criteria' \
        >"$discussion"
    ;;
plan)
    take plan "$outputs"
    printf '# Write the files of %s\n\nThey were missing.\n' "$task" >"$plan/00-overview.md"
    for ((card = 1; card <= CARDS; card++)); do
        printf -v name %02d-file.md $card
        printf -- '---\ncreate: [%s]\n---\n# Write file %s\nOne line.\n' "$task-$card.txt" $card >"$plan/$name"
    done
    ;;
implement | recover)
    take cards "$step"
    [[ -z ${PAUSE-} ]] || sleep "$PAUSE"
    echo "$task $cards" >"$task-$cards.txt"
    if [[ ${STUMBLES-} && $role == implement && $cards == 2 ]]; then report stuck; else report done; fi
    ;;
judge)
    if [[ ${STUMBLES-} && $row == Webster-Bouncer && $round == 1 ]]; then
        take verdict "$outputs"
        printf -- '---\nverdict: BLOCKING\nfindings: [{key: short, severity: blocking, summary: %s}]\n---\nSee it.\n' \
            "$task-1.txt lacks a line" >"$verdict"
    else
        approve verdict
    fi
    ;;
round)
    echo mended >>"$task-1.txt"
    approve review
    report done
    ;;
*) exit 127 ;;
esac
echo "$role $began $EPOCHREALTIME" >>"$HOME/$task.log"
