# shellcheck shell=bash
# Sourced by the scripts that have stages.

# run_stages SCRIPT NAME...: calls `stage NAME` for each name, whatever became of the others, and times it.
run_stages() {
    local script=$1 name start failed=()
    shift
    for name; do
        echo "== $name"
        start=$SECONDS
        stage "$name" || failed+=("$name")
        echo "== $name took $((SECONDS - start)) s"
    done
    ((${#failed[@]} == 0)) || { echo "$script: FAILED: ${failed[*]}" >&2; exit 1; }
    echo "$script: passed"
}
