"""kubectl reads through the proxy's cache, and the audit log records it."""

import json

from harness.process import RunError, free_port
from tour.tour import Tour, show

POLICY = """
apiVersion: audit.k8s.io/v1
kind: Policy
omitStages: [RequestReceived]
rules: [{level: Metadata, resources: [{resources: [configmaps]}]}]
"""


def visit(tour: Tour) -> None:
    tour.say("keelson proxy is a whole Kubernetes API, which answers reads from its cache.")
    plane, port = tour.plane, free_port()
    policy, log = plane.folder / "audit-policy.yaml", plane.folder / "audit.jsonl"
    policy.write_text(POLICY)
    tour.start(
        f"keelson proxy --listen=127.0.0.1:{port} --cache=pods,configmaps \\\n"
        f"  --tls-cert-file={plane.certificate} --tls-private-key-file={plane.key} \\\n"
        f"  --audit-policy-file={policy} --audit-log-path={log}"
    )
    kubectl = f"kubectl --server=https://127.0.0.1:{port}"
    tour.run(f"{kubectl} create configmap greeting --from-literal=text=hello")
    tour.expect(f"{kubectl} get configmaps -o name", "configmap/greeting")
    tour.expect(f"{kubectl} --as=visitor get configmaps -o name", "Forbidden")

    tour.say("Its audit log has the write that it passed on, the cache hit and the refusal.")
    events = [json.loads(line) for line in log.read_text().splitlines()]
    for event in events:
        user = event.get("impersonatedUser", event["user"])["username"]
        source = event["annotations"].get("keelson.dev/source", "")
        show(f"{user:8} {event['verb']:7} {event['responseStatus']['code']} {source}")
    if len(events) < 3:
        raise RunError("the audit log lacks a request")
