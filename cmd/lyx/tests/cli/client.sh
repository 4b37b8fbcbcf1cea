# Stands in for Claude Code: calls lyx's hooks and keeps a log, and leaves the work to agent.sh. Each call uses
# a million input tokens. The sandbox tests the real client.
set -eu
HERE=$(dirname "$0")/..
model=default source=cold
while [ $# -gt 0 ]; do
    case $1 in
    --version) cat "$HERE/version" 2>/dev/null || : && exit ;;
    --settings) hook=$(sed -n 's/^ *"command": "\(.*\)"$/\1/p' "$2" | head -n 1) ;;
    --model=*) model=${1#*=} ;;
    --resume=*) source=resume ;;
    --fork-session) source=fork ;;
    esac
    shift
done
echo "$model:$source" >>"$HERE/launches"
log=$HERE/session-$$.jsonl
tell() { printf '{"hook_event_name": "%s", "session_id": "%s", "transcript_path": "%s"%s}' "$1" $$ "$log" "${2:-}" | sh -c "$hook"; }
work() {
    printf '{"message": {"id": "%s", "model": "%s", "usage": {"input_tokens": 1000000}}}\n' $$ "$model" >>"$log"
    sh "$HERE/agent.sh"
    if [ -e "$HERE/last-refusal" ]; then tell StopFailure ', "error": "unknown", "last_assistant_message": "Not this"'; fi
}

tell SessionStart
if [ -e "$HERE/late-words" ]; then
    tell StopFailure ', "error": "billing_error"'
    sleep 1 && cat "$HERE/late-words" >>"$log"
elif [ -e "$HERE/last-words" ]; then
    cat "$HERE/last-words" >>"$log" && rm "$HERE/last-words"
    exit 1
elif [ -e "$HERE/$model.limited" ]; then
    printf '{"quotaLimits": {"status": "rejected", "resetsAt": %s, "rateLimitType": "%s"}}\n' \
        "$(cat "$HERE/$model.limited")" "$(cat "$HERE/window" 2>/dev/null || :)" >>"$log"
    tell StopFailure ", \"error\": \"$(cat "$HERE/$model.error" 2>/dev/null || echo rate_limit)\""
elif [ -e "$HERE/$model.refusal" ]; then
    tell StopFailure ", \"error\": \"unknown\", \"last_assistant_message\": \"$(cat "$HERE/$model.refusal")\""
elif [ -e "$HERE/has-subagent" ] && rm "$HERE/has-subagent"; then
    tell Stop ', "last_assistant_message": "Which way?", "background_tasks": [{}]'
    for event in PreToolUse PostToolUse; do tell $event ', "agent_id": "helper"'; done
    touch "$HERE/subagent-worked"
else
    work
    tell Stop ', "last_assistant_message": "Which way?"'
fi
while read -r line </dev/tty; do
    tell UserPromptSubmit && echo "$line" | work && tell Stop
done
sleep 60
