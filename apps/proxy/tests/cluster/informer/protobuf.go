// Checks that client-go decodes the same objects from a proxy's protobuf as from the API server's.
//
//	informer fill ETCD_URL              stores random objects of every stable kind, and prints the resources
//	informer compare PROXY_URL CA_FILE  reads them from both, in every way, and fails at a difference
//
// The objects go straight into etcd, since validation would refuse most combinations of fields.
package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"path"
	"reflect"
	"slices"
	"time"

	admissionregistration "k8s.io/api/admissionregistration/v1"
	apps "k8s.io/api/apps/v1"
	autoscaling "k8s.io/api/autoscaling/v2"
	batch "k8s.io/api/batch/v1"
	certificates "k8s.io/api/certificates/v1"
	coordination "k8s.io/api/coordination/v1"
	core "k8s.io/api/core/v1"
	discovery "k8s.io/api/discovery/v1"
	events "k8s.io/api/events/v1"
	flowcontrol "k8s.io/api/flowcontrol/v1"
	networking "k8s.io/api/networking/v1"
	node "k8s.io/api/node/v1"
	policy "k8s.io/api/policy/v1"
	rbac "k8s.io/api/rbac/v1"
	scheduling "k8s.io/api/scheduling/v1"
	storage "k8s.io/api/storage/v1"
	apimeta "k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	meta "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/util/diff"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	"sigs.k8s.io/randfill"
)

const objectsOfAKind = 6

// The resources whose keys in etcd do not begin with their name.
var etcdFolders = map[string]string{
	"nodes":                  "minions",
	"services":               "services/specs",
	"endpoints":              "services/endpoints",
	"replicationcontrollers": "controllers",
	"ingresses":              "ingress",
}

type kind struct {
	schema.GroupVersion
	meta.APIResource
}

func root(version schema.GroupVersion) string {
	if version.Group == "" {
		return "/api/v1"
	}
	return "/apis/" + version.String()
}

func (k kind) namespace() string {
	if k.Namespaced {
		return "default"
	}
	return ""
}

func checkProtobuf(action string, arguments []string) {
	scheme := runtime.NewScheme()
	groups := runtime.NewSchemeBuilder(admissionregistration.AddToScheme, apps.AddToScheme,
		autoscaling.AddToScheme, batch.AddToScheme, certificates.AddToScheme,
		coordination.AddToScheme, core.AddToScheme, discovery.AddToScheme, events.AddToScheme,
		flowcontrol.AddToScheme, networking.AddToScheme, node.AddToScheme, policy.AddToScheme,
		rbac.AddToScheme, scheduling.AddToScheme, storage.AddToScheme)
	check(groups.AddToScheme(scheme))
	versions := scheme.PrioritizedVersionsAllGroups()
	check(meta.AddMetaToScheme(scheme))

	config := must(clientcmd.BuildConfigFromFlags("", os.Getenv("KUBECONFIG")))
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.GroupVersion = &core.SchemeGroupVersion
	config.QPS = -1
	config.WarningHandler = rest.NoWarnings{}
	server := must(rest.RESTClientFor(config))
	var kinds []kind
	for _, version := range versions {
		var list meta.APIResourceList
		check(json.Unmarshal(must(server.Get().AbsPath(root(version)).DoRaw(context.Background())), &list))
		for _, each := range list.APIResources {
			if slices.Contains(each.Verbs, "watch") && scheme.Recognizes(version.WithKind(each.Kind)) {
				kinds = append(kinds, kind{version, each})
			}
		}
	}

	if action == "fill" {
		for _, k := range kinds {
			fill(scheme, k, arguments[0])
			fmt.Print(k.Name, ".", k.GroupVersion.Version, ".", k.GroupVersion.Group, "\n")
		}
		return
	}
	config.Host, config.CAFile, config.CAData = arguments[0], arguments[1], nil
	proxy := must(rest.RESTClientFor(config))
	// Each read spends most of its time waiting for the server's cache, so the kinds go at once.
	results := make(chan bool)
	for _, k := range kinds {
		go func() { results <- compare(k, server, proxy) }()
	}
	alike := 0
	for range kinds {
		if <-results {
			alike++
		}
	}
	if alike < len(kinds) {
		os.Exit(1)
	}
	fmt.Println(alike)
}

func newFiller(seed int64) *randfill.Filler {
	texts := []string{"", "a", "0", "<é \"\\\n\u2028&>", "registry.example/a-longer-text:1.0"}
	raw := []byte(`{"f:z":{},"f:a":{"k:{\"port\":443}":{".":{}},"k:{\"port\":80}":{}}}`)
	return randfill.NewWithSeed(seed).NilChance(0.25).NumElements(0, 2).Funcs(
		func(text *string, c randfill.Continue) { *text = texts[c.Intn(len(texts))] },
		// JSON cannot tell empty bytes from none, and nor does apimachinery's semantic equality.
		func(data *[]byte, c randfill.Continue) { *data = [][]byte{nil, {0}, {0xff, 'a'}}[c.Intn(3)] },
		func(t *meta.Time, c randfill.Continue) { *t = meta.Unix(c.Int63n(1<<32), 0) },
		func(t *meta.MicroTime, c randfill.Continue) { t.Time = time.UnixMicro(c.Int63n(1 << 52)) },
		func(q *resource.Quantity, c randfill.Continue) {
			*q = *resource.NewMilliQuantity(c.Int63n(3)*c.Int63n(1<<40), resource.DecimalSI)
		},
		func(value *intstr.IntOrString, c randfill.Continue) {
			*value = intstr.Parse([]string{"0", "-7", "http", "25%", ""}[c.Intn(5)])
		},
		func(fields *meta.FieldsV1, _ randfill.Continue) { fields.Raw = raw },
		func(data *runtime.RawExtension, _ randfill.Continue) { data.Raw = raw },
	)
}

func fill(scheme *runtime.Scheme, k kind, etcd string) {
	// These are the core group's Events in another form.
	if k.GroupVersion == events.SchemeGroupVersion {
		return
	}
	folder, isSpecial := etcdFolders[k.Name]
	if !isSpecial {
		folder = k.Name
	}
	for i := range objectsOfAKind {
		object := must(scheme.New(k.WithKind(k.Kind)))
		newFiller(int64(i)).Fill(object)
		object.GetObjectKind().SetGroupVersionKind(k.WithKind(k.Kind))
		metadata := object.(meta.Object)
		metadata.SetName(fmt.Sprint("random-", i))
		metadata.SetNamespace(k.namespace())
		metadata.SetLabels(map[string]string{"random": ""})
		metadata.SetResourceVersion("")
		if i == 0 {
			// The proxy keeps and sends a large object in another way.
			metadata.SetAnnotations(map[string]string{"large": string(bytes.Repeat([]byte("ab"), 40_000))})
		}
		body := must(json.Marshal(map[string][]byte{
			"key":   []byte(path.Join("/registry", folder, k.namespace(), metadata.GetName())),
			"value": must(runtime.Encode(protobuf.NewSerializer(scheme, scheme), object)),
		}))
		reply := must(http.Post(etcd+"/v3/kv/put", "application/json", bytes.NewReader(body)))
		check(reply.Body.Close())
		if reply.StatusCode != http.StatusOK {
			log.Fatal("etcd answered ", reply.Status)
		}
	}
}

// Each way of reading gives the objects that it has decoded.
func compare(k kind, server, proxy *rest.RESTClient) bool {
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	defer cancel()
	request := func(client *rest.RESTClient, view string) *rest.Request {
		accept := runtime.ContentTypeProtobuf
		if view != "" {
			accept += ";as=" + view + ";g=meta.k8s.io;v=v1"
		}
		return client.Get().AbsPath(root(k.GroupVersion)).NamespaceIfScoped(k.namespace(), k.Namespaced).
			Resource(k.Name).SetHeader("Accept", accept)
	}
	list := func(view string) func(*rest.RESTClient) []runtime.Object {
		return func(client *rest.RESTClient) []runtime.Object {
			whole := must(request(client, view).Param("labelSelector", "random").Do(ctx).Get())
			return must(apimeta.ExtractList(whole))
		}
	}
	get := func(view string) func(*rest.RESTClient) []runtime.Object {
		return func(client *rest.RESTClient) (objects []runtime.Object) {
			for i := range objectsOfAKind {
				one := request(client, view).Name(fmt.Sprint("random-", i)).Param("resourceVersion", "0")
				objects = append(objects, must(one.Do(ctx).Get()))
			}
			return objects
		}
	}
	stream := func(view string) func(*rest.RESTClient) []runtime.Object {
		return func(client *rest.RESTClient) (objects []runtime.Object) {
			watcher := must(request(client, view).Param("labelSelector", "random").Param("watch", "true").
				Param("sendInitialEvents", "true").Param("resourceVersionMatch", "NotOlderThan").
				Param("resourceVersion", "0").Param("allowWatchBookmarks", "true").Watch(ctx))
			defer watcher.Stop()
			for event := range watcher.ResultChan() {
				if event.Type == watch.Added {
					objects = append(objects, event.Object)
				} else if event.Type == watch.Bookmark &&
					event.Object.(meta.Object).GetAnnotations()[meta.InitialEventsAnnotationKey] == "true" {
					return objects
				}
			}
			return nil
		}
	}
	// The first list also waits until both caches have the objects.
	for way, read := range []func(*rest.RESTClient) []runtime.Object{
		list(""), get(""), stream(""),
		list("PartialObjectMetadataList"), get("PartialObjectMetadata"), stream("PartialObjectMetadata"),
	} {
		theirs, ours := read(server), read(proxy)
		// The server takes metadata from its internal DaemonSet, which has a field for this annotation.
		if way >= 3 && k.Name == "daemonsets" {
			for _, object := range slices.Concat(theirs, ours) {
				meta.SetMetaDataAnnotation(&object.(*meta.PartialObjectMetadata).ObjectMeta,
					apps.DeprecatedTemplateGeneration, "")
			}
		}
		if len(theirs) < objectsOfAKind || !reflect.DeepEqual(theirs, ours) {
			log.Printf("%s, read in way %d: %d objects from the server and %d from the proxy:\n%s",
				k.Name, way, len(theirs), len(ours), diff.ObjectReflectDiff(theirs, ours))
			return false
		}
	}
	return true
}
