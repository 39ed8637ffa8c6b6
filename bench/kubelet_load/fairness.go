package main

import (
	"io"
	"net/http"
	"runtime"
	"runtime/debug"
	"sort"
	"sync"
	"sync/atomic"
	"time"
)

// Gives the 99th percentile in milliseconds, and how many reads failed. A read's time counts from
// when it was due, so a stalled server cannot hide behind the driver.
func probe(target server, kubelets []*kubelet, seconds float64) (float64, int) {
	// A collection of the kubelets' heap would be timed as the server's delay.
	runtime.GC()
	defer debug.SetGCPercent(debug.SetGCPercent(-1))
	const rate = 200
	milliseconds := make([]float64, int(seconds*rate))
	var failed atomic.Int64
	var readers sync.WaitGroup
	first := time.Now()
	for i := range milliseconds {
		due := first.Add(time.Duration(i) * time.Second / rate)
		time.Sleep(time.Until(due))
		readers.Add(1)
		go func(i int) {
			defer readers.Done()
			each := kubelets[i%len(kubelets)]
			path := each.Reads[(i+i/len(kubelets))%len(each.Reads)]
			if _, err := readAll(each.client, target.url+path); err != nil {
				failed.Add(1)
			}
			milliseconds[i] = time.Since(due).Seconds() * 1e3
		}(i)
	}
	readers.Wait()
	sort.Float64s(milliseconds)
	return milliseconds[len(milliseconds)*99/100], int(failed.Load())
}

// A tenant who keeps as many requests open as an API server runs at once, and ignores Retry-After.
type flood struct {
	answered atomic.Int64
}

func (f *flood) start(target server, path, token string) {
	const connections, streams = 8, 75
	for i := 0; i < connections; i++ {
		client := target.client()
		for j := 0; j < streams; j++ {
			go func() {
				for {
					f.ask(client, target.url+path, token)
				}
			}()
		}
	}
}

func (f *flood) ask(client *http.Client, url, token string) {
	request := must(http.NewRequest("GET", url, nil))
	request.Header.Set("Authorization", "Bearer "+token)
	// To decompress the answers would slow the flood down.
	request.Header.Set("Accept-Encoding", "identity")
	response, err := client.Do(request)
	if err != nil {
		return
	}
	defer response.Body.Close()
	if _, err := io.Copy(io.Discard, response.Body); err == nil && response.StatusCode == http.StatusOK {
		f.answered.Add(1)
	}
}
