# shellcheck shell=bash
# Sourced by ci/hosts and ci/nfs: makes test hosts, each a network namespace, and judges the jobs that run on them.
# The caller names the hosts in `nodes`, and keeps its programs in the folder `work`.
# shellcheck disable=SC2154

subnet=10.77.0
output=$work/output
passed=0 failed=0

# Runs a command on a test host.
on() {
    # shellcheck disable=SC2016 # The inner shell expands these.
    ip netns exec "$1" unshare --uts sh -c 'hostname "$0" && exec "$@"' "$@"
}

# Puts standard input in place of a file, in this mount namespace only.
overlay() {
    cat >"/run/${1##*/}"
    mount --bind "/run/${1##*/}" "$1"
}

# Tries a command for up to 30 s.
eventually() {
    local deadline=$((SECONDS + 30))
    until "$@"; do
        ((SECONDS < deadline)) || { echo "never true: $*"; return 1; }
        sleep 0.1
    done
}

# Each host also has the docker0 that real ones have: the same address everywhere, leading nowhere.
make_network() {
    mount -t tmpfs -o mode=755 tmpfs /run
    hostname head
    ip link set lo up
    ip link add switch up type bridge
    ip address add $subnet.100/24 dev switch
    local node
    for node in "${nodes[@]}"; do
        ip netns add "$node"
        ip link add "$node" up master switch type veth peer eth0 netns "$node"
        ip -n "$node" -batch - <<END
link set lo up
link add docker0 up type bridge
address add 10.78.0.1/24 dev docker0
link set eth0 up
address add $subnet.${node#node}/24 dev eth0
END
    done
    {
        printf '%s\n' '127.0.0.1 localhost' "$subnet.100 head" "$subnet.9 absent"
        for node in "${nodes[@]}"; do echo "$subnet.${node#node} $node"; done
    } | overlay /etc/hosts
    echo 'hosts: files' | overlay /etc/nsswitch.conf
}

# Starts a job, which `succeeds` or `fails` then waits for.
start() {
    : >"$output"
    timeout -k 5 120 "$@" </dev/null >>"$output" 2>&1 &
    job=$!
}
says() { grep -qE -- "$1" "$output"; }
no_rank_is_left() { ! pgrep -f "^$work/" >/dev/null; }

# usage: ends STATUS_PATTERN CLAIM PATTERN...
ends() {
    local wanted=$1 claim=$2 status=0 holds=true pattern
    shift 2
    wait "$job" 2>/dev/null || status=$?
    [[ $status != 124 && $status =~ ^($wanted)$ ]] || holds=false
    for pattern; do says "$pattern" || holds=false; done
    if $holds && eventually no_rank_is_left; then
        echo "ok: $claim"
        [[ $status == 0 ]] || head -n 2 "$output" | sed 's/^/    /'
        passed=$((passed + 1))
    else
        echo "FAILED: $claim (status $status; it should say: $*)"
        cat "$output"
        failed=$((failed + 1))
    fi
}
succeeds() { ends 0 "$@"; }
fails() { ends '[1-9][0-9]*' "$@"; }

conclude() {
    echo "$1: $passed passed, $failed failed"
    exit $((failed > 0))
}
