// Plays many kubelets, or one tenant, against a Kubernetes API on loopback. Each line of its input
// is a command, which it answers with its status as a line of JSON:
//
//	start             every kubelet of the plan lists and watches, from now on
//	mark TEXT         from now on, count the watches whose objects have had this text
//	probe SECONDS     the kubelets read at a steady rate for that long
//	flood PATH TOKEN  ask for the path as fast as the server answers, from now on
//	status
package main

import (
	"bufio"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/json"
	"flag"
	"fmt"
	"log"
	"math/big"
	"net/http"
	"os"
	"strconv"
	"strings"
	"sync"
	"time"
)

// A kubelet of the plan.
type kubelet struct {
	Node string
	// The collections that it lists and then watches. Each has a query, if only "?".
	Watches []string
	// What it reads during a probe, in turn.
	Reads []string

	client     *http.Client
	reflectors []*reflector
}

// The server at which everything is aimed.
type server struct {
	url   string
	roots *x509.CertPool
}

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

// One HTTP/2 connection, as client-go has.
func (s server) client(certificates ...tls.Certificate) *http.Client {
	// Newer versions of Go would agree on a dearer key exchange with one server than with the other.
	config := &tls.Config{
		RootCAs: s.roots, Certificates: certificates, CurvePreferences: []tls.CurveID{tls.X25519}}
	return &http.Client{Transport: &http.Transport{
		TLSClientConfig: config, ForceAttemptHTTP2: true, MaxConnsPerHost: 1}}
}

func issue(authority tls.Certificate, node string, serial int64) tls.Certificate {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		SerialNumber: big.NewInt(serial),
		Subject:      pkix.Name{CommonName: "system:node:" + node, Organization: []string{"system:nodes"}},
		NotBefore:    time.Now().Add(-time.Hour),
		NotAfter:     time.Now().Add(24 * time.Hour),
		KeyUsage:     x509.KeyUsageDigitalSignature,
		ExtKeyUsage:  []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}
	parent := must(x509.ParseCertificate(authority.Certificate[0]))
	signed := must(x509.CreateCertificate(rand.Reader, template, parent, key.Public(), authority.PrivateKey))
	return tls.Certificate{Certificate: [][]byte{signed}, PrivateKey: key}
}

// A few at a time, so that neither server is charged for the retries of an overload.
func start(kubelets []*kubelet) {
	starting := make(chan struct{}, 32)
	for _, each := range kubelets {
		starting <- struct{}{}
		var watching sync.WaitGroup
		watching.Add(len(each.reflectors))
		for _, one := range each.reflectors {
			go one.run(watching.Done)
		}
		go func() {
			watching.Wait()
			<-starting
		}()
	}
}

type status struct {
	Watching int `json:"watching"`
	Ended    int `json:"ended"`
	Marked   int `json:"marked"`
	// In the latest list of each collection.
	Objects int `json:"objects"`
	// Of the last probe.
	P99    float64 `json:"p99"`
	Failed int     `json:"failed"`
	// Of the flood.
	Answered int64 `json:"answered"`
	// Why some collection is not being watched, or else why one once was not.
	Problem string `json:"problem"`
}

func main() {
	port := flag.Int("port", 6443, "the server's port on 127.0.0.1")
	trusted := flag.String("authority", "", "a PEM file to trust")
	signer := flag.String("signer", "", "a PEM file with the certificate and key of the kubelets' authority")
	plan := flag.String("plan", "", "a JSON file with the list of kubelets")
	flag.Parse()

	target := server{url: fmt.Sprintf("https://127.0.0.1:%d", *port), roots: x509.NewCertPool()}
	target.roots.AppendCertsFromPEM(must(os.ReadFile(*trusted)))
	authority := must(tls.LoadX509KeyPair(*signer, *signer))
	var kubelets []*kubelet
	if err := json.Unmarshal(must(os.ReadFile(*plan)), &kubelets); err != nil {
		log.Fatal(err)
	}
	for i, each := range kubelets {
		each.client = target.client(issue(authority, each.Node, int64(i+1)))
		for _, path := range each.Watches {
			each.reflectors = append(each.reflectors, &reflector{client: each.client, url: target.url + path})
		}
	}

	var tenant flood
	for lines := bufio.NewScanner(os.Stdin); lines.Scan(); {
		var now status
		switch words := strings.Split(lines.Text(), " "); words[0] {
		case "start":
			go start(kubelets)
		case "mark":
			for _, each := range kubelets {
				for _, one := range each.reflectors {
					one.lookFor(words[1])
				}
			}
		case "probe":
			now.P99, now.Failed = probe(target, kubelets, must(strconv.ParseFloat(words[1], 64)))
		case "flood":
			tenant.start(target, words[1], words[2])
		case "status":
		default:
			log.Fatalf("%q is not a command", words[0])
		}
		now.Answered = tenant.answered.Load()
		for _, each := range kubelets {
			for _, one := range each.reflectors {
				one.addTo(&now)
			}
		}
		fmt.Println(string(must(json.Marshal(now))))
	}
}
