# What the scripted agent does in the scene of harness/scene_rig.py: an invented project, the morning after.
TASK=$(field task <"$LYX_STEP")
think() { sleep "0.$(($$ % 7 + 2))"; }
verdict() { printf -- '---\nverdict: %s\nfindings:\n  - {%s}\n---\n%s\n' "$1" "$2" "$3" >"$(output verdict)"; }
titled() { printf -- '---\ncreate: [%s]\n%s---\n# %s\nWrite `%s`, with its tests.\n' "$3" "${4:-}" "$2" "$3" >"$(output plan)/$1.md"; }

on_discuss() {
    think
    discussion
    case $TASK in
    csv-export) assumed='- Amounts are written in major units, with a dot.\n- Draft invoices are left out.' ;;
    rate-limit) assumed='- The limit is per account, not per address.\n- Five failed logins in a minute is the threshold.' ;;
    *) assumed='- SQLite has FTS5 wherever this runs.' ;;
    esac
    sed -i "/## Assumptions/{n;s/.*/$assumed/}" "$(output discussion)"
}

on_plan() {
    think
    case $TASK in
    csv-export)
        printf '# Export invoices as CSV\n\nAdds `invoices export`, which streams the rows, so that memory stays flat.\n'
        titled 01-writer 'Write rows as CSV' export/writer.py
        titled 02-command 'Add the export command' cli/export.py
        ;;
    rate-limit)
        printf '# Limit failed logins\n\nA token bucket for each account, checked before the password.\n'
        titled 01-bucket 'Add a token bucket' limits/bucket.py
        titled 02-login 'Check it at login' auth/login.py
        ;;
    *)
        printf '# Search invoices by text\n\nA full-text index, kept up by triggers.\n'
        titled 01-index 'Build the index' store/index.py
        titled 02-query 'Parse queries' search/query.py
        titled 03-page 'Add the search page' web/search.py 'after: [1]
'
        ;;
    esac >"$(output plan)/00-overview.md"
}

on_implement() {
    think
    mkdir -p auth cli export limits
    case $TASK-$CARD in
    csv-export-1) printf 'import csv\n\n\ndef export(invoices, file):\n    csv.writer(file).writerows(invoices)\n' >export/writer.py ;;
    csv-export-2) printf 'from export.writer import export\n' >cli/export.py ;;
    rate-limit-1) cat >limits/bucket.py <<'END' ;;
import time


class Bucket:
    """Allows `size` attempts, and one more every `seconds`."""

    def __init__(self, size: int = 5, seconds: float = 12.0):
        self.size, self.seconds = size, seconds
        self.level, self.filled = size, time.monotonic()

    def take(self) -> bool:
        now = time.monotonic()
        self.level = min(self.size, self.level + (now - self.filled) / self.seconds)
        self.filled, allowed = now, self.level >= 1
        self.level -= allowed  # A refusal costs nothing.
        return allowed
END
    rate-limit-2) printf 'from limits.bucket import Bucket\n\nBUCKETS: dict[str, Bucket] = {}\n' >auth/login.py ;;
    search-*) printf 'Reading invoices/store.py\nWriting card %s\n' "$CARD" && hold "search-$CARD" ;;
    webhooks-*) echo 'assert attempts == 3  # BUG' >webhooks.py ;;
    big-*) seq 10000 | sed 's/.*/def rate_&(amount):\n    return round(amount * 0.&, 2)  # of table "&"/' | split -l 2500 --additional-suffix .py - rates_ ;;
    *) echo "NAME = '$TASK'" >"$TASK.py" ;;
    esac
    report
}

on_judge() {
    think
    case $TASK-$ROW-$ROUND in
    csv-export-Plan*-1) verdict BLOCKING 'key: memory, severity: blocking, summary: The plan loads all invoices at once' 'A year has two million.' ;;
    csv-export-Webster*) verdict APPROVED 'key: header, severity: low, location: "export/writer.py:5", summary: The file has no header row' 'Sound.' ;;
    rate-limit-Webster*-1) verdict BLOCKING 'key: growth, severity: blocking, location: "auth/login.py:3", summary: Buckets of unknown accounts are never dropped' 'Anyone can fill the memory.' ;;
    rate-limit-Webster*) verdict APPROVED 'key: workers, severity: medium, location: "auth/login.py:3", summary: Each worker process counts by itself' 'The growth is mended.' ;;
    *) approve ;;
    esac
}

on_round() {
    think
    case $TASK in
    csv-export) echo 'It reads them in pages of 500.' >>"$(output plan)/00-overview.md" ;;
    rate-limit) echo 'MOST_BUCKETS = 10_000' >>auth/login.py ;;
    esac
    approve review && report done 'Mended it.'
}

on_recover() { on_implement; }
