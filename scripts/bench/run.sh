#!/bin/sh
# Every figure of docs/performance.md. Arguments name parts; with none, all run, which takes hours.
# docs/performance.md lists the variables that each part needs.
set -eu
cd "$(dirname "$0")/../.."
export PATH="$PWD/.venv/bin:$PATH"
OUT=${OUT:-$(mktemp -d)}
SETS=$OUT/sets

bench() { name=$1; shift; echo "-- $name $*"; python -m "scripts.bench.$name" "$@"; }
clones() { for name; do echo "${CLONES:?the folder of clones}/$name"; done; }
sets() {
    for name; do
        [ -d "$SETS/$name" ] || taskmine harvest "$(clones "$name")" --taskset "$SETS/$name" >&2
        echo "$SETS/$name"
    done
}

speed() {
    for sandbox in bubblewrap docker; do
        # shellcheck disable=SC2086
        bench speed --sandbox $sandbox --out "$OUT/speed-$sandbox" "$(clones marshmallow)" "${COMMITS:?}" -- ${BASELINE:?}
    done
    for repo in $(clones tomlkit tenacity); do bench floor "$repo"; done
}
scale() { bench scale --real "$(clones sympy)"; bench curation "$(sets marshmallow)"; }
cluster() { bench cluster "$(clones marshmallow)" $(head -6 "${COMMITS:?}"); }
faults() {
    python scripts/demo_repository.py "$OUT/demo"
    bench faults "$OUT/demo"
    TASKMINE_SANDBOX=docker bench faults "$OUT/demo" --kills 10 --full-disks 0 --restart-engine "${RESTART_ENGINE:?}"
}
environments() {
    bench published --suite-seconds 3 --out "$OUT/published" "${PUBLISHED:?}" "${CLONES:?}"
    broad=$(clones attrs click django-rest-framework healthchecks marshmallow more-itertools opentelemetry-python simplejson sqlglot tomlkit)
    bench breadth --suite-seconds 5 --out "$OUT/breadth" $broad
    bench environments --candidates 4 $broad
    bench budget --tasks 2 --faults 6 "$(clones sqlglot)" "$OUT/breadth/sqlglot"
}
soundness() {
    bench grading "$(sets marshmallow)"
    bench tampering --tasks 4 $(sets marshmallow click healthchecks ihatemoney)
}
languages() {
    bench breadth --candidates 20 --out "$OUT/languages" $(clones pflag rou3 commander.js ufo)
    bench breadth --candidates 3 --out "$OUT/languages" $(clones chi superstruct validator.js cookie mitt classnames ms redux-thunk uuidjs)
    bench breadth --candidates 4 --out "$OUT/languages" $(clones uuid cors)
    for name in pflag rou3 commander.js; do
        set=$OUT/languages/$name
        taskmine check --all --taskset "$set"
        bench harbor "$set" "$(ls "$set/tasks" | tail -1)" --any-language --harbor "${HARBOR:?}/harbor" --out "$OUT/harbor-$name"
    done
    bench languages --sandbox bubblewrap "$(clones pflag)" "go test ./..." 9912b67606 00f25b95f6
    bench languages --sandbox bubblewrap "$(clones rou3)" "vitest run" 39b0e9b795 5d3a3d1268
    bench languages --sandbox bubblewrap "$(clones commander.js)" jest 63eed4aa05
    bench languages --sandbox bubblewrap "$(clones commander.js)" "node --test" f4bd470002 373f660f6f
}
twins() {
    bench twins shares --first 8 $(sets arrow cachetools click healthchecks humanize marshmallow python-tabulate tenacity tomlkit)
    bench twins speed "$(sets marshmallow)"
}
running() {
    bench statistics
    for sandbox in bubblewrap docker; do
        export TASKMINE_SANDBOX=$sandbox
        for part in overhead gateway faults; do bench running $part "$(sets marshmallow)"; done
        bench running faults "$(sets marshmallow)" --api openai --tasks 2 --harness base --harness mini-swe-agent --harness codex
    done
    bench running report "$(sets marshmallow)"
}
audits() {
    bench audit alarms
    bench audit scan
    cp -r "$(sets marshmallow)" "$OUT/probed"
    "${TORCH_PYTHON:?}" -m scripts.bench.probe "$OUT/probed"
}
formats() {
    bench export "$(sets marshmallow)"
    bench harbor "$(sets marshmallow)" --harbor "${HARBOR:?}/harbor" --out "$OUT/harbor"
    bench swebench "$(sets marshmallow)" --python "${SWEBENCH:?}/python" --out "$OUT/swebench"
    bench humaneval "${HUMANEVAL:?}" --python "$HARBOR/python" --out "$OUT/humaneval"
}

[ $# -gt 0 ] || set -- speed scale cluster faults environments soundness languages twins running audits formats
for part; do echo "== $part"; ("$part"); done
