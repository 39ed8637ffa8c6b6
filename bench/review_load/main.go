// Sends admission reviews to a webhook on loopback at a steady rate, and prints what it saw as JSON.
// A review's time counts from when it was due, so a stalled server cannot hide behind the driver.
package main

import (
	"bytes"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"
	"runtime/debug"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

func read(path string) []byte {
	content, err := os.ReadFile(path)
	if err != nil {
		log.Fatal(err)
	}
	return content
}

func isAllowed(client *http.Client, url string, review []byte) bool {
	response, err := client.Post(url, "application/json", bytes.NewReader(review))
	if err != nil {
		log.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		log.Fatalf("status %d, %v: %s", response.StatusCode, err, body)
	}
	return bytes.Contains(body, []byte(`"allowed":true`))
}

func main() {
	port := flag.Int("port", 9443, "the webhook's port on 127.0.0.1")
	path := flag.String("path", "/validate/fail", "the webhook's path")
	authority := flag.String("authority", "", "a PEM file to trust")
	file := flag.String("reviews", "", "a file with one review a line, which are sent in turn")
	rate := flag.Int("rate", 2000, "reviews a second")
	count := flag.Int("count", 20000, "how many to send")
	flag.Parse()
	// With so small a heap the driver would collect many times a second, and time its own pauses.
	debug.SetGCPercent(2000)

	const connections = 16
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(read(*authority))
	client := &http.Client{Timeout: 30 * time.Second, Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: roots}, MaxIdleConnsPerHost: connections}}
	url := fmt.Sprintf("https://127.0.0.1:%d%s?timeout=10s", *port, *path)
	reviews := bytes.Split(bytes.TrimSpace(read(*file)), []byte("\n"))

	milliseconds := make([]float64, *count)
	var denied atomic.Int64
	var senders sync.WaitGroup
	// Time for each connection's handshake, which an API server makes once.
	start := time.Now().Add(time.Second)
	for first := 0; first < connections; first++ {
		senders.Add(1)
		go func(first int) {
			defer senders.Done()
			isAllowed(client, url, reviews[0])
			for i := first; i < *count; i += connections {
				due := start.Add(time.Duration(i) * time.Second / time.Duration(*rate))
				time.Sleep(time.Until(due))
				if !isAllowed(client, url, reviews[i%len(reviews)]) {
					denied.Add(1)
				}
				milliseconds[i] = time.Since(due).Seconds() * 1e3
			}
		}(first)
	}
	senders.Wait()
	sort.Float64s(milliseconds)
	json.NewEncoder(os.Stdout).Encode(map[string]any{
		"p50": milliseconds[*count/2], "p99": milliseconds[*count*99/100], "denied": denied.Load()})
}
