package main

import (
	"context"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/twmb/franz-go/pkg/kgo"
)

// transact ID TOPIC VALUE commit|abort|open writes a record to partition 0 in a transaction.
func transact(ts *testscript.TestScript, _ bool, args []string) {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	client, err := kgo.NewClient(kgo.SeedBrokers(ts.Getenv("SPLAV_BROKERS")), kgo.TransactionalID(args[0]),
		kgo.TransactionTimeout(10*patience), kgo.RecordPartitioner(kgo.ManualPartitioner()))
	ts.Check(err)
	defer client.Close()
	ts.Check(client.BeginTransaction())
	ts.Check(client.ProduceSync(ctx, &kgo.Record{Topic: args[1], Value: []byte(args[2])}).FirstErr())
	if args[3] != "open" {
		ts.Check(client.EndTransaction(ctx, args[3] == "commit"))
	}
}
