package splav_test

import (
	"testing"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kgo"
)

func TestMetadataShowsTheRack(t *testing.T) {
	config := single(t)
	config.Settings = map[string]string{"broker.rack": "zone-a"}
	client := must(kgo.NewClient(kgo.SeedBrokers(start(t, config).Address())))(t)
	defer client.Close()
	if rack := must(kadm.NewClient(client).ListBrokers(t.Context()))(t)[0].Rack; rack == nil || *rack != "zone-a" {
		t.Errorf("the rack is %v", rack)
	}
}
