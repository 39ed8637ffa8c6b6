// Changes some ConfigMaps in the cluster of $KUBECONFIG, and prints what an informer sees of it.
// With arguments, it does as protobuf.go says.
package main

import (
	"context"
	"fmt"
	"log"
	"os"

	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/tools/clientcmd"
)

const selector = "informer=test"

func must[T any](value T, err error) T {
	check(err)
	return value
}

func check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func configMap(name string) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	object.SetAPIVersion("v1")
	object.SetKind("ConfigMap")
	object.SetName(name)
	object.SetLabels(map[string]string{"informer": "test", "step": "1"})
	return object
}

func main() {
	if len(os.Args) > 1 {
		checkProtobuf(os.Args[1], os.Args[2:])
		return
	}
	ctx := context.Background()
	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	resource := schema.GroupVersionResource{Version: "v1", Resource: "configmaps"}
	maps := must(dynamic.NewForConfig(config)).Resource(resource).Namespace("default")

	seen := make(chan string)
	tell := func(verb string, object any) {
		named := object.(*unstructured.Unstructured)
		seen <- fmt.Sprint(verb, " ", named.GetName(), " ", named.GetLabels()["step"])
	}
	_, informer := cache.NewInformerWithOptions(cache.InformerOptions{
		ObjectType: &unstructured.Unstructured{},
		ListerWatcher: &cache.ListWatch{
			ListFunc: func(options meta.ListOptions) (runtime.Object, error) {
				options.LabelSelector = selector
				return maps.List(ctx, options)
			},
			WatchFunc: func(options meta.ListOptions) (watch.Interface, error) {
				options.LabelSelector = selector
				return maps.Watch(ctx, options)
			},
		},
		Handler: cache.ResourceEventHandlerFuncs{
			AddFunc:    func(object any) { tell("add", object) },
			UpdateFunc: func(_, object any) { tell("update", object) },
			DeleteFunc: func(object any) { tell("delete", object) },
		},
	})

	must(maps.Create(ctx, configMap("first"), meta.CreateOptions{}))
	go informer.Run(ctx.Done())
	fmt.Println(<-seen)
	must(maps.Create(ctx, configMap("second"), meta.CreateOptions{}))
	fmt.Println(<-seen)
	step := []byte(`{"metadata":{"labels":{"step":"2"}}}`)
	must(maps.Patch(ctx, "second", types.MergePatchType, step, meta.PatchOptions{}))
	fmt.Println(<-seen)
	for _, name := range []string{"second", "first"} {
		check(maps.Delete(ctx, name, meta.DeleteOptions{}))
		fmt.Println(<-seen)
	}
}
