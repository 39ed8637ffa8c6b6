FROM debian:12-slim AS build
RUN apt-get update && apt-get install -y --no-install-recommends make git binutils ca-certificates
WORKDIR /src
# The compiler and the libraries are a layer of their own, which outlives changes to the code.
COPY scripts/setup.sh scripts/packages.txt scripts/
RUN scripts/setup.sh build
COPY . .
RUN make build && deploy/image/root.sh build/release/keelson /image

FROM scratch AS runtime
COPY --from=build /image /
USER 65532:65532

# For kubernetes-replicator's own chart, which passes flags but no command: --target replicator.
FROM runtime AS replicator
ENTRYPOINT ["/replicator"]

# For kubeadm's static Pod, whose files only root can read: --target kube-controller-manager.
FROM runtime AS kube-controller-manager
USER 0:0
ENTRYPOINT ["/usr/local/bin/kube-controller-manager"]

FROM runtime AS keelson
ENTRYPOINT ["/usr/bin/keelson"]
