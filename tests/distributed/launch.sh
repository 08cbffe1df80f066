#!/bin/sh
# Runs a test under mpirun on this machine, or exits with 77 if Open MPI is absent.
# Usage: launch.sh [--fails] PROCESSES [MPIRUN_OPTION...] PROGRAM [ARGUMENT...]
# With --fails, the job must end with an error by itself.
set -eu

fails=false
if [ "$1" = --fails ]; then fails=true && shift; fi
if ! mpirun --version 2>/dev/null | grep -q 'Open MPI'; then
  echo "skipped: install openmpi-bin"
  exit 77
fi

export EXPECTED_SIZE="$1"
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl="${OMPI_MCA_btl:-^tcp,openib,ofi,uct}"
export OMPI_MCA_mpi_yield_when_idle=1 OMPI_MCA_odls_base_sigkill_timeout=0
seconds=${JOB_SECONDS:-600} status=0
deadline=$(($(date +%s) + seconds))
timeout -k 5 "$seconds" mpirun --oversubscribe --bind-to none -np "$@" || status=$?
$fails || exit "$status"
[ "$status" != 0 ] || { echo "the job ended as a success" && exit 1; }
[ "$(date +%s)" -lt "$deadline" ] || { echo "the job hung" && exit 1; }
echo "the job has failed"
