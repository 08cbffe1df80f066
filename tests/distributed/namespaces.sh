#!/bin/sh
# Runs a test on two "machines": network namespaces that a virtual cable joins, and that reach
# nothing else. Exits with 77 without the rights to make them.
# Usage: namespaces.sh [--fails] PROCESSES PROGRAM [ARGUMENT...]
set -eu

case $1 in
  --inside) shift ;;
  --remote) # stands in for ssh
    shift 2
    exec nsenter --target "$FAR" --net --uts sh -c "$*"
    ;;
  *)
    if ! unshare --net --uts ip link add near type veth peer name far; then
      echo "skipped: it needs iproute2 and the right to make network namespaces"
      exit 77
    fi
    exec unshare --net --uts "$0" --inside "$@"
    ;;
esac

unshare --net --uts sleep 600 &
export FAR=$!
trap 'kill "$FAR"' EXIT
until [ "$(cat "/proc/$FAR/comm")" = sleep ]; do sleep 0.05; done
ip link add near type veth peer name far netns "$FAR"
set_up() { echo "hostname $1; ip address add $2/24 dev $1; ip link set $1 up; ip link set lo up"; }
sh -ec "$(set_up near 192.0.2.1)"
nsenter --target "$FAR" --net --uts sh -ec "$(set_up far 192.0.2.2)"

expectation=
if [ "$1" = --fails ]; then expectation=$1 && shift; fi
processes=$1
shift
each=$((processes / 2))
OMPI_MCA_btl=self,tcp "$(dirname "$0")/launch.sh" ${expectation:+"$expectation"} "$processes" \
  --host "192.0.2.1:$each,192.0.2.2:$each" --mca plm_rsh_agent "$0 --remote" "$@"

received=$(awk '$1 == "near:" { print $2 }' /proc/net/dev)
echo "$received bytes came from the other namespace"
[ -n "$expectation" ] || [ "$received" -gt 500000 ]
