package schemas

import (
	"flag"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http"
	"sync"
	"testing"

	"splav/bench/launch"
)

var preloaded = flag.Int("schemas", 10_000, "how many schemas the benchmark registers first")

// BenchmarkRegistry runs on one of three nodes, with the client on the same machine.
func BenchmarkRegistry(b *testing.B) {
	const connections = 16
	ctx := b.Context()
	binary := must(launch.BuildSplav(ctx, b.TempDir()))(b)
	cluster := must(launch.Splav(ctx, launch.Options{Binary: binary, Dir: b.TempDir(), Nodes: 3}))(b)
	defer cluster.Close()
	url := cluster.Node(1).HTTPURL()
	registry, registered := connect(b, url), 0
	register := func(b *testing.B) {
		registered++
		must(registry.RegisterSchema(ctx, fmt.Sprint("subject-", registered%1000), distinct(fmt.Sprint(registered)), -1, -1))(b)
	}
	client := &http.Client{Transport: &http.Transport{MaxIdleConnsPerHost: connections}}
	lookUp := func(b *testing.B, id int) {
		response, err := client.Get(fmt.Sprint(url, "/schemas/ids/", id))
		if err == nil {
			_, err = io.Copy(io.Discard, response.Body)
			response.Body.Close()
		}
		if err != nil || response.StatusCode != http.StatusOK {
			b.Errorf("id %d: %v, %v", id, response, err)
		}
	}
	for range *preloaded {
		register(b)
	}
	for id := range *preloaded {
		lookUp(b, id+1)
	}

	b.Run("LookUpByID", func(b *testing.B) {
		var readers sync.WaitGroup
		for reader := range connections {
			readers.Go(func() {
				for n := reader; n < b.N; n += connections {
					lookUp(b, 1+rand.IntN(*preloaded))
				}
			})
		}
		readers.Wait()
		b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "lookups/s")
	})
	b.Run("Register", func(b *testing.B) {
		for b.Loop() {
			register(b)
		}
	})
}
