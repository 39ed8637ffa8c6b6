"""A cluster as Kyverno's chart sets it up, and either Kyverno or keelson running against it."""

import json
import shutil
from pathlib import Path

from harness.api import Json, answers
from harness.control_plane import ControlPlane, kubectl, output_of, wait_for_crds
from harness.process import Process, RunError, find_program, free_port

NAMESPACE = "kyverno"
WEBHOOKS = "/apis/admissionregistration.k8s.io/v1/validatingwebhookconfigurations"
# The binary of each of the chart's Deployments.
PROGRAMS = {
    "admission": "kyverno",
    "background": "background-controller",
    "reports": "reports-controller",
    "cleanup": "cleanup-controller",
}


def as_json(plane: ControlPlane, manifests: str) -> list[Json]:
    flags = ("--dry-run=client", "--validate=false", "-ojson")
    rest = kubectl(plane, "create", "-f-", *flags, stdin=manifests).strip()
    objects = []
    while rest:
        found, end = json.JSONDecoder().raw_decode(rest)
        objects.append(found)
        rest = rest[end:].lstrip()
    return objects


def install_chart(plane: ControlPlane, source: Path) -> dict[str, Json]:
    """From Kyverno's source: its CRDs, roles and ConfigMaps. Gives each program's container."""
    if not (source / "charts/kyverno").is_dir():
        raise RunError(f"{source} is not Kyverno's source: it lacks charts/kyverno")
    plane.api.create_namespace(NAMESPACE)
    kubectl(plane, "create", "--validate=false", "--recursive", "-f", source / "config/crds")
    # Its subcharts hold only CRDs and dashboards, and would have to be downloaded.
    chart = plane.folder / "kyverno-chart"
    shutil.copytree(source / "charts/kyverno", chart, ignore=shutil.ignore_patterns("charts"))
    about = (chart / "Chart.yaml").read_text()
    (chart / "Chart.yaml").write_text(about.partition("\ndependencies:")[0])
    flags = (f"--namespace={NAMESPACE}", "--kube-version=1.34.0", "--no-hooks", "--skip-tests")
    rendered = output_of(plane, [find_program("helm"), "template", "kyverno", chart, *flags])
    containers, others = {}, []
    for each in as_json(plane, rendered):
        if each["kind"] == "Deployment":
            part = each["metadata"]["name"].split("-")[1]
            containers[part] = each["spec"]["template"]["spec"]["containers"][0]
        elif each["kind"] != "Service":
            others.append(json.dumps(each))
    kubectl(plane, "create", "--validate=false", "-f-", stdin="\n".join(others))
    wait_for_crds(plane)
    return containers


def start_kyverno(plane: ControlPlane, folder: Path, containers: dict[str, Json]) -> list[Process]:
    """Its four controllers, with the chart's flags, on loopback."""
    # Kyverno puts this before ":port" only if it has a colon.
    host = "::ffff:127.0.0.1"
    processes = []
    for part, program in PROGRAMS.items():
        flags = [f"--kubeconfig={plane.kubeconfig}", f"--metricsHost={host}"]
        flags.append(f"--metricsPort={free_port()}")
        if part in ("admission", "background"):
            flags.append("--controllerRuntimeMetricsAddress=0")
        if part in ("admission", "cleanup"):
            server, port = "webhook" if part == "admission" else part, free_port()
            flags.append(f"--serverIP=127.0.0.1:{port}")
            flags += [f"--{server}ServerHost={host}", f"--{server}ServerPort={port}"]
        settings = {each["name"]: each.get("value", NAMESPACE) for each in containers[part]["env"]}
        settings["TUF_ROOT"] = str(plane.folder / "tuf")
        command = [folder / program, *containers[part]["args"], *flags]
        processes.append(plane.start(command, settings))
    paths = [f"{WEBHOOKS}/kyverno-{name}-validating-webhook-cfg" for name in ("policy", "resource")]
    processes[0].wait_until("Kyverno's webhooks", lambda: all(map(plane.api.has, paths)))
    return processes


def start_keelson(plane: ControlPlane, keelson: Path, *flags: str) -> Process:
    address, status = f"127.0.0.1:{free_port()}", free_port()
    process = plane.start(
        [
            *(keelson, "policy", "serve", f"--namespace={NAMESPACE}", "--kyverno-compat"),
            *(f"--listen={address}", f"--webhook-url=https://{address}"),
            *(f"--status-addr=127.0.0.1:{status}", *flags),
        ]
    )
    process.wait_until("keelson to be ready", lambda: answers(status, "/readyz"))
    process.wait_until("keelson's webhooks", lambda: plane.api.has(f"{WEBHOOKS}/keelson-policy"))
    return process
