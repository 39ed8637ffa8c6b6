"""Audited requests time out at every point of the chain, while it still annotates them."""

import json
import uuid
from pathlib import Path
from random import Random

from harness.api import Api, RefusalError
from harness.objects import make_reader
from harness.process import RunError, free_port
from soak.soak import Soak

PODS = "/api/v1/namespaces/default/pods"
POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "Request"}]}
# Method, path, and the status when there is time enough: cached, forwarded and refused.
REQUESTS = [
    ("GET", f"{PODS}?resourceVersion=0", 200),
    ("GET", f"{PODS}?limit=5", 200),
    ("GET", f"{PODS}/absent/log?container=a", 403),
    ("GET", "/version?a=b", 200),
    ("DELETE", f"{PODS}/absent?dryRun=All", 403),
]


def check_log(log: Path, answered: dict[str, int]) -> None:
    """Each answer has one last event, which has its status and, unless cut short, its decision."""
    if not {200, 403, 504} <= set(answered.values()):
        raise RunError(f"the only statuses were {set(answered.values())}")
    recorded = set()
    with log.open() as lines:
        for event in map(json.loads, lines):
            name = event["auditID"]
            if event["stage"] != "ResponseComplete" or name not in answered:
                continue
            decision = event.get("annotations", {}).get("authorization.k8s.io/decision")
            wanted = {200: "allow", 403: "forbid"}.get(answered[name], decision)
            if (event["responseStatus"]["code"], decision) != (answered[name], wanted):
                raise RunError(f"an answer of {answered[name]} was recorded as {event}")
            if name in recorded:
                raise RunError(f"recorded twice: {event}")
            recorded.add(name)
    if missing := answered.keys() - recorded:
        statuses = {answered[name] for name in missing}
        raise RunError(f"{len(missing)} answers have no event; their statuses are {statuses}")


def run(soak: Soak) -> None:
    plane, port = soak.plane, free_port()
    policy, log = plane.folder / "audit-policy.json", plane.folder / "audit.jsonl"
    policy.write_text(json.dumps(POLICY))
    token = make_reader(plane.api)
    api = Api(port, plane.certificate, token)
    answered: dict[str, int] = {}

    def ask(chance: Random) -> None:
        method, path, usual = chance.choice(REQUESTS)
        name, microseconds = str(uuid.uuid4()), int(10 ** chance.uniform(0, 6))
        try:
            api.request(method, f"{path}&timeout={microseconds}us", None, **{"Audit-ID": name})
            answered[name] = 200
        except RefusalError as refusal:
            answered[name] = refusal.status
            if refusal.status not in (usual, 504):
                raise
        except RunError:
            # Once its head has gone, a reply that runs out of time can only be cut off.
            if microseconds > 500_000:
                raise

    with soak.running(
        *("proxy", "--cache=pods", f"--listen=127.0.0.1:{port}", "--serving-threads=2"),
        *(f"--tls-cert-file={plane.certificate}", f"--tls-private-key-file={plane.key}"),
        *(f"--audit-policy-file={policy}", f"--audit-log-path={log}"),
        "--audit-log-maxsize=1000000",
        "--authentication-token-webhook-cache-ttl=24h",
        "--authorization-webhook-cache-authorized-ttl=20ms",
        "--authorization-webhook-cache-unauthorized-ttl=20ms",
    ) as process:
        # A request that times out before its caller is known has no event, so every thread
        # learns the token first.
        for _ in range(16):
            Api(port, plane.certificate, token).get("/version")
        soak.drive(process, *[ask] * 8)
    check_log(log, answered)
