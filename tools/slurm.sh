#!/usr/bin/env bash
# Runs the tests of examples/slurm on a real Slurm of two nodes, or else the command given. Run tools/test.sh first.
# It needs root on Debian 12. The cluster lives in namespaces of its own, whose only network is the
# loopback, and ends with this script. Slurm is unpacked rather than installed, which would start its services.
set -euo pipefail
# shellcheck source=tools/environment.sh
source "$(dirname "$0")/environment.sh"
packages=$downloads/slurm

if (($$ != 1)); then
  install_packages iproute2 libhwloc15 libdbus-1-3 libmunge2 libnuma1 libpam0g libreadline8 liblz4-1
  if [[ ! -d $packages/usr ]]; then
    mkdir -p "$packages"
    apt-get update -qq
    (cd "$packages" && apt-get download -qq munge slurm-client slurm-wlm-basic-plugins slurmctld slurmd)
    for file in "$packages"/*.deb; do dpkg --extract "$file" "$packages"; done
    for name in slurmctld slurmd slurmstepd; do ln -s "$name-wlm" "$packages/usr/sbin/$name"; done
  fi
  exec unshare --net --uts --mount --pid --fork --kill-child --mount-proc "$0" "$@"
fi

ip link set lo up
# Slurm's getaddrinfo finds nothing while 127.0.0.1 is the only address.
ip address add 127.0.0.2 dev lo
hostname localhost
mount -t overlay overlay -o "lowerdir=$packages/usr:/usr" /usr
mount -t tmpfs -o mode=755 tmpfs /run
echo '127.0.0.1 localhost node1 node2' >/run/hosts
mount --bind /run/hosts /etc/hosts
mkdir -p /run/munge /run/slurm/{state,node1,node2}
export SLURM_CONF=/run/slurm/slurm.conf PATH=$prefix/bin:$venv/bin:$PATH:/usr/sbin PYTHONPATH=$prefix/python

# Each node claims more cores than the machine may have, so none is bound.
cat >"$SLURM_CONF" <<CONF
ClusterName=test
SlurmctldHost=localhost(127.0.0.1)
SlurmUser=root
StateSaveLocation=/run/slurm/state
SlurmdSpoolDir=/run/slurm/%n
SlurmdPidFile=/run/slurm/%n.pid
SlurmdLogFile=/run/slurm/%n.log
SlurmctldLogFile=/run/slurm/controller.log
SlurmdParameters=config_overrides
AuthInfo=cred_expire=10
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
MpiDefault=none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SchedulerParameters=sched_interval=1,batch_sched_delay=0
NodeName=node1 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17001 CPUs=32
NodeName=node2 NodeHostname=localhost NodeAddr=127.0.0.1 Port=17002 CPUs=32
PartitionName=all Nodes=node1,node2 Default=YES State=UP
CONF
mungekey --create --keyfile /run/munge/key
munged --force --key-file /run/munge/key --log-file /run/munge/log --seed-file /run/munge/seed
slurmctld
slurmd -N node1
slurmd -N node2
timeout 60 srun --nodes 2 true

if (($#)); then "$@"; else SHARDPACK_TEST_SLURM=$SLURM_CONF run_pytest tests/python/frameworks/test_slurm.py; fi
