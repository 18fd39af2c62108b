package cluster

import "splav/cluster/clusterpb"

// FormerSize is how many partitions a topic had until it grew, which tells where a key went then.
type FormerSize struct {
	Partitions int32
	UntilMs    int64
}

func encodeSizes(sizes []FormerSize) (records []*clusterpb.FormerSize) {
	for _, size := range sizes {
		records = append(records, &clusterpb.FormerSize{Partitions: size.Partitions, UntilMs: size.UntilMs})
	}
	return records
}

func decodeSizes(records []*clusterpb.FormerSize) (sizes []FormerSize) {
	for _, record := range records {
		sizes = append(sizes, FormerSize{record.Partitions, record.UntilMs})
	}
	return sizes
}
