package console

import (
	"context"
	"encoding/binary"
	"flag"
	"fmt"
	"log/slog"
	"math"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sr"

	"splav"
)

var shots = flag.String("shots", "", "a `directory` for pictures of the pages")

func (b *tab) shoot(name string) {
	if *shots == "" {
		return
	}
	for _, theme := range []string{"dark", "light"} {
		evaluate[string](b, script(`document.documentElement.dataset.theme = %q`, theme))
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		check(b.t, err)
		check(b.t, os.WriteFile(filepath.Join(*shots, name+"-"+theme+".png"), picture, 0o600))
	}
}

// TestTour opens every page of a busy cluster of three nodes, which then loses one.
func TestTour(t *testing.T) {
	nodes := startCluster(t)
	f := attach(t, nodes[0])
	f.openShop()
	b := f.open()
	for _, stop := range []struct{ name, address, press, shows string }{
		{"health", "health", "", "mailbox unavailable"},
		{"cluster", "cluster", "", "Nodes up 3 of 3"},
		{"topics", "topics", "", "page-views In sync 12 3"},
		{"topic-create", "topics", "Create topic", "Create a topic"},
		{"topic-records", "topics/orders", "", `"currency":"EUR"`},
		{"topic-record", "topics/orders?from=earliest&partition=0", "0", "decoded with schema"},
		{"topic-produce", "topics/orders", "Produce a record", "Produce to orders"},
		{"topic-delete", "topics/orders", "Delete", "lost for good"},
		{"topic-partitions", "topics/orders?tab=partitions", "", "1, 2, 3"},
		{"topic-configuration", "topics/orders?tab=configuration", "", "cleanup.policy delete"},
		{"groups", "groups", "", "warehouse-export Empty"},
		{"group", "groups/billing", "", "Members 2"},
		{"group-members", "groups/billing?tab=members", "", "billing-2"},
		{"group-rebalances", "groups/billing?tab=rebalances", "", "Joined"},
		{"group-replay", "groups/warehouse-export", "Replay", "Records read again 180"},
		{"queues", "queues", "", "thumbnails"},
		{"queue", "queues/emails", "", "Dead 4"},
		{"queue-dead-job", "queues/emails", "0-1", "Dead job 0-1"},
		{"schemas", "schemas", "", "payments-value Protobuf"},
		{"subject", "schemas/orders-value", "", "Versions 2"},
		{"subject-changes", "schemas/orders-value?against=1", "", `+ "name": "currency"`},
		{"subject-register", "schemas/orders-value", "New version", "Register a new version"},
	} {
		if b.visit(stop.address); stop.press != "" {
			b.press(stop.press)
		}
		b.see(stop.shows)
		if *shots != "" && (stop.name == "cluster" || stop.name == "group") {
			b.until(`document.querySelector(".chart .line").getAttribute("d").split(" ").length > 12`)
		}
		if stop.name == "cluster" {
			b.until(`/In [1-9][\d.]* k?B\/s/.test(document.body.innerText)`)
		}
		if evaluate[bool](b, `[document.documentElement, ...document.querySelectorAll(".scroll")].some((e) => e.scrollWidth > e.clientWidth)`) {
			t.Errorf("%s is wider than the window", stop.name)
		}
		b.shoot(stop.name)
	}

	b.visit("health")
	check(t, nodes[2].Close())
	b.see("Node 3 is down")
	b.shoot("health-node-down")
	b.visit("cluster")
	b.see("Nodes up 2 of 3")
	b.shoot("cluster-node-down")
	b.do(chromedp.EmulateViewport(420, 860))
	b.shoot("cluster-narrow")
}

func startCluster(t *testing.T) []*splav.Node {
	peers, listeners := map[int32]string{}, map[int32]net.Listener{}
	for id := int32(1); id <= 3; id++ {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		check(t, err)
		peers[id], listeners[id] = listener.Addr().String(), listener
	}
	nodes, errs := make([]*splav.Node, len(peers)), make([]error, len(peers))
	var starting sync.WaitGroup
	for id, listener := range listeners {
		config := splav.Config{
			NodeID: id, DataDir: t.TempDir(), Listen: "127.0.0.1:0", HTTPListen: "127.0.0.1:0", Peers: peers, PeerListener: listener,
			Settings: map[string]string{"group.initial.rebalance.delay.ms": "0", "offsets.topic.num.partitions": "3"},
			Logger:   slog.New(slog.DiscardHandler),
		}
		starting.Go(func() { nodes[id-1], errs[id-1] = splav.Start(t.Context(), config) })
	}
	starting.Wait()
	for i, node := range nodes {
		check(t, errs[i])
		t.Cleanup(func() { check(t, node.Close()) })
	}
	return nodes
}

// openShop stages what a small shop might have, and keeps orders flowing until the test ends.
func (f *fixture) openShop() {
	for name, partitions := range map[string]int32{"orders": 6, "payments": 3, "page-views": 12, "inventory": 3, "audit-log": 1} {
		f.createTopic(name, partitions)
	}
	const order = `{"type":"record","name":"Order","namespace":"shop","fields":[{"name":"id","type":"long"},{"name":"cents","type":"long"}%s]}`
	f.register("orders-value", sr.Schema{Schema: fmt.Sprintf(order, "")})
	prefix := f.register("orders-value", sr.Schema{Schema: fmt.Sprintf(order, `,{"name":"currency","type":"string","default":"EUR"}`)})
	f.register("payments-value", sr.Schema{Type: sr.TypeProtobuf, Schema: "syntax = \"proto3\";\nmessage Payment {\n  int64 order = 1;\n}\n"})
	f.register("page-views-value", sr.Schema{Type: sr.TypeJSON, Schema: `{"type":"object"}`})

	id := int64(48000)
	orders := func(n int) (records []*kgo.Record) {
		for range n {
			id++
			value := append(binary.AppendVarint(binary.AppendVarint(prefix, id), 500+id*7919%20000), "\x06EUR"...)
			records = append(records, &kgo.Record{
				Topic: "orders", Partition: int32(id % 6), Key: fmt.Append(nil, "customer-", id*31%977), Value: value,
				Headers: []kgo.RecordHeader{{Key: "source", Value: []byte("checkout")}},
			})
		}
		return records
	}
	f.produce(orders(600)...)
	f.commit("warehouse-export", "orders", 30, 30, 30, 30, 30, 30)

	f.createQueue("emails")
	f.createQueue("thumbnails")
	for i, reason := range []string{"550 mailbox unavailable", "template receipt-v3 not found", "550 mailbox unavailable", "550 mailbox unavailable"} {
		f.bury("emails", fmt.Sprintf(`{"template":"receipt","order":%d,"customer":"customer-%d"}`, 48001+i, 310+i*17), reason)
	}
	for _, delay := range []string{"", "", "", "1h", "2h"} {
		f.sendJob("emails", `{"template":"reminder"}`, delay)
	}

	ctx := f.t.Context()
	var running sync.WaitGroup
	for _, name := range []string{"billing-1", "billing-2"} {
		member := f.connect(kgo.ConsumerGroup("billing"), kgo.ConsumeTopics("orders"), kgo.ClientID(name), kgo.AutoCommitInterval(3*time.Second))
		running.Go(func() {
			for ctx.Err() == nil {
				member.PollFetches(ctx)
			}
		})
	}
	running.Go(func() {
		ticks := time.NewTicker(250 * time.Millisecond)
		defer ticks.Stop()
		for tick := 0.0; ctx.Err() == nil; tick++ {
			for _, record := range orders(60 + int(25*math.Sin(tick/14))) {
				f.client.Produce(context.Background(), record, nil)
			}
			<-ticks.C
		}
	})
	f.t.Cleanup(running.Wait)
}
