package bench

import (
	"strings"
	"testing"
	"time"
)

func TestBadOptionsAreNamed(t *testing.T) {
	for flag, options := range map[string]Options{
		"--duration":     {Duration: -time.Second},
		"--record-bytes": {RecordBytes: -1},
		"--batch-bytes":  {RecordBytes: 2 * megabyte},
		"--codec":        {Codec: "brotli"},
		"--partitions":   {Partitions: 1 << 31},
		"--rate":         {Rate: 2_000_000_000},
	} {
		if err := options.Validate(); err == nil || !strings.HasPrefix(err.Error(), flag) {
			t.Errorf("%+v: got %v; want an error about %s", options, err, flag)
		}
	}
	if err := (Options{Codec: "ZSTD"}).Validate(); err != nil {
		t.Error(err)
	}
}

func TestUnknownWorkloadListsTheKnownOnes(t *testing.T) {
	if _, err := Select([]string{"Bulk", "blk"}); err == nil || !strings.Contains(err.Error(), `"blk"`) || !strings.Contains(err.Error(), "footprint") {
		t.Fatalf("got %v", err)
	}
}
