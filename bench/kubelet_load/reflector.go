package main

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"log"
	"math/rand"
	"net/http"
	"strings"
	"sync"
	"time"
)

const protobufType = "application/vnd.kubernetes.protobuf"

// The server has answered, and not with 429. After that, client-go lists again.
var errRefused = errors.New("refused")

func get(client *http.Client, url string) (*http.Response, error) {
	request := must(http.NewRequest("GET", url, nil))
	request.Header.Set("Accept", protobufType+",application/json")
	request.Header.Set("User-Agent", "kubelet/v1.34.0")
	response, err := client.Do(request)
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		response.Body.Close()
		if response.StatusCode == http.StatusTooManyRequests {
			return nil, fmt.Errorf("%s: %s", url, response.Status)
		}
		return nil, fmt.Errorf("%s: %s: %w", url, response.Status, errRefused)
	}
	if given := response.Header.Get("Content-Type"); !strings.HasPrefix(given, protobufType) {
		log.Fatalf("%s is answered in %s, not in protobuf", url, given)
	}
	return response, nil
}

func readAll(client *http.Client, url string) ([]byte, error) {
	response, err := get(client, url)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	return io.ReadAll(response.Body)
}

// Lists and watches one collection as client-go's Reflector does.
type reflector struct {
	client  *http.Client
	url     string
	version string

	// Guards the rest, which the status reads.
	lock       sync.Mutex
	isWatching bool
	ended      int
	objects    int
	mark       []byte
	isMarked   bool
	problem    error
}

func (r *reflector) locked(action func()) {
	r.lock.Lock()
	defer r.lock.Unlock()
	action()
}

func (r *reflector) lookFor(mark string) {
	r.locked(func() { r.mark, r.isMarked = []byte(mark), false })
}

func (r *reflector) received(body []byte) {
	r.locked(func() { r.isMarked = r.isMarked || (r.mark != nil && bytes.Contains(body, r.mark)) })
}

func (r *reflector) addTo(sum *status) {
	r.locked(func() {
		sum.Ended += r.ended
		sum.Objects += r.objects
		if r.isMarked {
			sum.Marked++
		}
		if r.isWatching {
			sum.Watching++
		}
		if r.problem != nil && (!r.isWatching || sum.Problem == "") {
			sum.Problem = r.problem.Error()
		}
	})
}

// It never returns. `started` is called when the first watch has begun.
func (r *reflector) run(started func()) {
	var once sync.Once
	r.version = "0"
	needsList := true
	// client-go's pauses go up to a minute, which would only make the run longer.
	const firstPause, longestPause = 800 * time.Millisecond, 3200 * time.Millisecond
	for pause := firstPause; ; {
		var err error
		if needsList {
			err = r.list()
			needsList = err != nil
		}
		if err == nil {
			err = r.watch(func() { once.Do(started) })
			needsList = errors.Is(err, errRefused)
		}
		r.locked(func() { r.problem = err })
		time.Sleep(pause + time.Duration(rand.Int63n(int64(pause))))
		if pause < longestPause {
			pause *= 2
		}
	}
}

func (r *reflector) list() error {
	url := r.url + "&resourceVersion=" + r.version
	if r.version == "0" {
		url += "&limit=500"
	}
	body, err := readAll(r.client, url)
	if err != nil {
		return err
	}
	version, objects := readList(body)
	r.version = version
	r.received(body)
	r.locked(func() { r.objects = objects })
	return nil
}

// Returns why the watch has ended. Its timeout is longer than any run.
func (r *reflector) watch(begun func()) error {
	response, err := get(r.client,
		r.url+"&watch=true&allowWatchBookmarks=true&timeoutSeconds=1800&resourceVersion="+r.version)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	r.locked(func() { r.isWatching = true })
	defer r.locked(func() { r.isWatching, r.ended = false, r.ended+1 })
	begun()
	for {
		var size uint32
		if err := binary.Read(response.Body, binary.BigEndian, &size); err != nil {
			return fmt.Errorf("%s: %w", r.url, err)
		}
		frame := make([]byte, size)
		if _, err := io.ReadFull(response.Body, frame); err != nil {
			return err
		}
		kind, version := readEvent(frame)
		if kind == "ERROR" {
			return fmt.Errorf("%s: %q: %w", r.url, frame, errRefused)
		}
		r.version = version
		r.received(frame)
	}
}
