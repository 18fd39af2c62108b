package coordinator

import "testing"

// The expected partitions were computed in Java, with Kafka's Utils.abs.
func TestKeysArePlacedAsKafkaPlacesThem(t *testing.T) {
	for key, want := range map[string]int32{
		"":                       0,
		"orders":                 31, // a negative hash
		"console-consumer-12345": 6,
		"polygenelubricants":     0, // the one hash with no absolute value
		"grüppe":                 12,
		"😀 team":                 24,
	} {
		if got := PartitionOf(key, 50); got != want {
			t.Errorf("%q is in partition %d, want %d", key, got, want)
		}
	}
}
