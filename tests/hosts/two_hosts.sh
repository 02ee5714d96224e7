#!/usr/bin/env bash
# Runs a command on the first of two make-believe machines, which share a cable and nothing else
# of the network.
#
#   two_hosts.sh [--rate 1gbit] COMMAND...
#
# The machines are namespaces without names, so they vanish with the command, however it ends.
# COMMAND finds an Open MPI host file in $HOSTFILE, with two slots on "first" and two on "second",
# and in $FIRST_ONLY a folder whose files the second machine cannot see. If the namespaces cannot
# be made, the exit code is 77.
set -euo pipefail
PATH=$PATH:/usr/sbin:/sbin
self=$(realpath "$0")

skip() {
  echo "skipped: $1" >&2
  exit 77
}

# mpirun calls this in place of ssh: ADDRESS WORD...
remote_shell() {
  shift
  exec nsenter --net="$TWO_HOSTS/second" unshare --uts --mount sh -ec "
    hostname second
    mount -t tmpfs tmpfs /dev/shm
    mount -t tmpfs tmpfs \"\$FIRST_ONLY\"
    $*"
}

# bring_up NAMESPACE INTERFACE ADDRESS RATE
bring_up() {
  local inside=(nsenter --net="$1")
  "${inside[@]}" ip link set lo up &&
    "${inside[@]}" ip address add "$3/24" dev "$2" &&
    "${inside[@]}" ip link set "$2" up &&
    if [[ $4 ]]; then
      "${inside[@]}" tc qdisc add dev "$2" root tbf rate "$4" burst 128kb latency 50ms
    fi
}

lay_cable() {
  touch "$TWO_HOSTS/second" &&
    unshare --net="$TWO_HOSTS/second" true &&
    ip link add near type veth peer name far netns "$TWO_HOSTS/second" &&
    bring_up /proc/self/ns/net near 10.77.0.1 "$1" &&
    bring_up "$TWO_HOSTS/second" far 10.77.0.2 "$1"
}

# Already in the first machine's namespaces.
first_machine() {
  local rate=
  if [[ $1 == --rate ]]; then
    rate=$2
    shift 2
  fi
  hostname first
  lay_cable "$rate" || skip "this kernel cannot join two namespaces by such a link"

  export HOSTFILE=$TWO_HOSTS/hosts FIRST_ONLY=$TWO_HOSTS/private
  mkdir "$FIRST_ONLY"
  printf '10.77.0.%d slots=2\n' 1 2 >"$HOSTFILE"
  ln -s "$self" "$TWO_HOSTS/remote-shell"
  # Open MPI 4 and 5 name this setting differently.
  export OMPI_MCA_plm_rsh_agent=$TWO_HOSTS/remote-shell PRTE_MCA_plm_ssh_agent=$TWO_HOSTS/remote-shell
  export OMPI_MCA_pml=ob1
  "$@"
}

if [[ ${0##*/} == remote-shell ]]; then
  remote_shell "$@"
elif [[ ${1-} == --on-first-machine && $$ == 1 ]]; then
  first_machine "${@:2}"
elif (($# == 0)); then
  echo "usage: two_hosts.sh [--rate 1gbit] COMMAND..." >&2
  exit 2
else
  ((EUID == 0)) || skip "only root can make network namespaces"
  for tool in ip tc unshare nsenter; do
    command -v "$tool" >/dev/null || skip "there is no $tool; install iproute2 and util-linux"
  done
  apart=(unshare --net --uts --mount --pid --mount-proc --kill-child)
  "${apart[@]}" true || skip "this machine or container does not allow new namespaces"
  TWO_HOSTS=$(mktemp -d)
  export TWO_HOSTS
  trap 'rm -rf "$TWO_HOSTS"' EXIT
  "${apart[@]}" "$self" --on-first-machine "$@"
fi
