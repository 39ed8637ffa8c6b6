module keelson.dev/bench/kubelet_load

go 1.19
