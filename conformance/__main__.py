"""Runs a folder of Kyverno's chainsaw tests against keelson. Run it with `make conformance`.

The tests run their own scripts, so give it only tests that you trust and that need no internet.
"""

import argparse
import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from harness import kyverno
from harness.api import Json
from harness.control_plane import ControlPlane, control_plane
from harness.process import RunError, exit_on_signals, find_program

# The tests were written for kind, and name its Nodes.
NODES = ("kind-control-plane", "kind-worker")
CONTROLLERS = (
    *("namespace", "garbagecollector", "serviceaccount", "root-ca-cert-publisher"),
    *("deployment", "replicaset", "statefulset", "daemonset", "job", "cronjob"),
    *("clusterrole-aggregation", "resourcequota", "pvc-protection", "endpoint"),
)
LONGEST_TEST_SECONDS = 600


def act_as_kubelet(plane: ControlPlane, event: str, pod: Json) -> None:
    """Tests wait for Pods to run and to go, which takes a scheduler and a kubelet."""
    about = pod["metadata"]
    path = f"/api/v1/namespaces/{about['namespace']}/pods/{about['name']}"
    # The Pod may have gone, or a policy may refuse the write.
    with suppress(RunError):
        if event == "DELETED":
            return
        if "deletionTimestamp" in about:
            plane.api.delete(f"{path}?gracePeriodSeconds=0")
        elif "nodeName" not in pod["spec"]:
            binding = {"metadata": {"name": about["name"]}, "target": {"name": NODES[1]}}
            plane.api.create(f"{path}/binding", binding)
        elif pod["status"].get("phase") == "Pending":
            ready = [{"type": "Ready", "status": "True"}]
            plane.api.patch(f"{path}/status", {"status": {"phase": "Running", "conditions": ready}})


def run_test(plane: ControlPlane, chainsaw: Path, test: Path) -> str:
    """Gives chainsaw's output if the test fails, and otherwise nothing."""
    configs = [up / ".chainsaw.yaml" for up in (test, *test.parents)]
    flags = [f"--config={file}" for file in configs if file.is_file()][:1]
    path = os.pathsep.join([str(find_program("kubectl").parent), os.environ["PATH"]])
    try:
        done = subprocess.run(
            [chainsaw, "test", test, "--no-color", "--cleanup-delay=0s", *flags],
            env=os.environ | plane.environment() | {"PATH": path},
            cwd=plane.folder,
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=LONGEST_TEST_SECONDS,
            check=False,
        )
    except subprocess.TimeoutExpired:
        return f"it did not end in {LONGEST_TEST_SECONDS} s"
    return "" if done.returncode == 0 else (done.stdout + done.stderr)[-4000:] or "it failed"


def run_all(options: argparse.Namespace) -> int:
    # Tests share step templates by relative path, and some write beside themselves.
    templates = [
        up for up in (options.tests, *options.tests.parents) if (up / "_step-templates").is_dir()
    ]
    suite = templates[0] if templates else options.tests
    with control_plane() as plane:
        copy = Path(shutil.copytree(suite, plane.folder / "suite"))
        chosen = copy / options.tests.relative_to(suite)
        tests = sorted(file.parent for file in chosen.rglob("chainsaw-test.yaml"))
        if not tests:
            raise RunError(f"{options.tests} holds no chainsaw-test.yaml")
        kyverno.install_chart(plane, options.kyverno_source)
        for node in NODES:
            labels = {"kubernetes.io/hostname": node, "kubernetes.io/os": "linux"}
            plane.api.create("/api/v1/nodes", {"metadata": {"name": node, "labels": labels}})
        plane.start_controllers(*CONTROLLERS)
        keelson = kyverno.start_keelson(plane, options.keelson, "--exception-namespaces=*")
        failed = 0
        with plane.api.watch("/api/v1/pods", lambda *event: act_as_kubelet(plane, *event)):
            for test in tests:
                output = run_test(plane, options.chainsaw, test)
                keelson.check_running()
                failed += bool(output)
                print("FAIL" if output else "pass", test.relative_to(copy), output, flush=True)
    print(f"{len(tests) - failed} of {len(tests)} tests pass")
    return 1 if failed else 0


def existing(text: str) -> Path:
    if not text or not Path(text).exists():
        raise argparse.ArgumentTypeError(f"{text!r} does not exist")
    return Path(text).resolve()


def main() -> int:
    parser = argparse.ArgumentParser(prog="conformance", description=__doc__)
    parser.add_argument("tests", type=existing, help="a folder of tests")
    parser.add_argument("--chainsaw", type=existing, required=True, help="its binary")
    parser.add_argument("--kyverno-source", type=existing, required=True, help="for its chart")
    parser.add_argument("--keelson", type=existing, default="build/release/keelson")
    options = parser.parse_args()
    exit_on_signals()
    try:
        return run_all(options)
    except RunError as error:
        print(f"conformance: {error}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
