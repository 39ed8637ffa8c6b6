"""The node as a machine: disks that last, and boots that each end as if the power had failed.

It runs inside the user namespace. `SCENARIO` boots in turn, and `SCENARIO N` is boot N.
"""

import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path

from e2e.cluster import Cluster
from e2e.steps import chart, controllers, upgrade
from e2e.user_namespace import CONTAIN
from harness.process import RunError

Step = Callable[[Cluster], None]
SCENARIOS: dict[str, list[list[Step]]] = {
    "install": [
        [
            controllers.kubelet_joins_through_the_proxy,
            controllers.stateful_set_keeps_its_data,
            controllers.stopped_kubelet_has_its_pods_evicted,
            chart.install,
            chart.each_program_does_its_job,
            chart.policy_server_restarts_under_load,
            controllers.kubelet_renews_its_certificate,
        ],
        [
            chart.cluster_comes_back,
            chart.each_program_does_its_job,
            controllers.original_takes_over_and_restarts_nothing,
        ],
    ],
    "upgrade": [
        [
            controllers.kubelet_joins_through_the_proxy,
            upgrade.install_last_release,
            upgrade.upgrade_rewrites_nothing,
            upgrade.rollback_rewrites_nothing,
            upgrade.uninstall_leaves_the_data,
        ]
    ],
}
# /etc is made anew, so that kubeadm can write there and the host's own settings have no effect.
DISKS = """
mount -t tmpfs none /run
cd /etc
cp -a $(ls -d alternatives group ld.so.cache nsswitch.conf passwd protocols services) /run
cp -L os-release /run
mount --move /run /etc
cd /etc
echo '127.0.0.1 localhost' >hosts
echo 0123456789abcdef0123456789abcdef >machine-id
touch resolv.conf
for folder in /var/lib /var/log /opt; do mount -t tmpfs -o mode=755 none $folder; done
"""


def boot(number: int, steps: list[Step]) -> int:
    cluster = Cluster(number)
    try:
        for step in (Cluster.start, *steps):
            began = time.monotonic()
            print(f"boot {number}: {step.__name__.replace('_', ' ')}", end=": ")
            step(cluster)
            print(f"ok ({time.monotonic() - began:.0f} s)")
    except RunError as error:
        print(f"FAILED\n{cluster.diagnosis()}\ne2e: {error}")
        return 1
    return 0


def main(scenario: str, *numbers: str) -> int:
    if numbers:
        return boot(int(numbers[0]), SCENARIOS[scenario][int(numbers[0]) - 1])
    subprocess.run(["sh", "-ec", DISKS.replace("mount ", "mount -n ")], check=True)
    Path("/var/log/e2e").mkdir()
    for number in range(1, len(SCENARIOS[scenario]) + 1):
        # The shell stays as the first process, to reap those that containerd leaves.
        script = f"python3 -uBm e2e.machine {scenario} {number}; exit $?"
        if code := subprocess.run([*CONTAIN, "bash", "-c", script], check=False).returncode:
            return code
    return 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
