"""keelson in a cluster with a real kubelet, containerd, kube-proxy and scheduler."""
