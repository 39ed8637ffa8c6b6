"""A Secret arrives in new namespaces, and follows an update."""

from tour.tour import Tour

SECRET = """
apiVersion: v1
kind: Secret
metadata:
  name: database
  annotations:
    replicator.v1.mittwald.de/replicate-to: "team-.*"
stringData:
  password: first
"""

COPIES = """kubectl get secrets -A --field-selector metadata.name=database -o go-template=\\
'{{range .items}}{{println .metadata.namespace (base64decode .data.password)}}{{end}}'"""


def visit(tour: Tour) -> None:
    tour.say("keelson replicate copies objects between namespaces, as their annotations ask.")
    tour.start("keelson replicate")
    tour.run("kubectl create -f -", SECRET)

    tour.say("New namespaces that match get the Secret.")
    tour.run("kubectl create namespace team-a")
    tour.run("kubectl create namespace team-b")
    tour.expect(COPIES, "team-a first", "team-b first")

    tour.say("The copies follow an update.")
    tour.run("""kubectl patch secret database -p '{"stringData": {"password": "second"}}'""")
    tour.expect(COPIES, "team-a second", "team-b second")
    tour.expect("keelson replicate status", "default/database")
