package doctor_test

import (
	"fmt"
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"

	"splav/console"
	"splav/splavtest"
)

// BenchmarkPages asks one node with 10,000 partitions and 1,000 groups.
func BenchmarkPages(b *testing.B) {
	node := splavtest.Start(b)
	client := must(kgo.NewClient(kgo.SeedBrokers(node.Address())))(b)
	defer client.Close()
	admin := kadm.NewClient(client)
	must(admin.CreateTopic(b.Context(), 10_000, 1, nil, "wide"))(b)
	for i := range int32(1000) {
		var offsets kadm.Offsets
		for partition := range int32(10) {
			offsets.AddOffset("wide", 10*i+partition, 0, -1)
		}
		check(b, admin.CommitAllOffsets(b.Context(), fmt.Sprint("group", i), offsets))
	}
	for _, path := range []string{"cluster", "findings", "topics", "topics/wide", "topics/wide/records/search", "groups", "groups?sort=lag", "groups/group7"} {
		b.Run(path, func(b *testing.B) {
			method := http.MethodGet
			if strings.HasSuffix(path, "search") {
				method = http.MethodPost
			}
			for b.Loop() {
				response := must(http.DefaultClient.Do(must(http.NewRequest(method, node.HTTPURL()+console.APIPrefix+path, nil))(b)))(b)
				if body := must(io.ReadAll(response.Body))(b); response.Body.Close() != nil || response.StatusCode != http.StatusOK {
					b.Fatalf("%s", body)
				}
			}
		})
	}
}
