package partition

import (
	"slices"
	"sort"

	"splav/partition/partitionpb"
)

// NoEpoch stands for a leader epoch that is unknown or not given.
const NoEpoch int32 = -1

// LeaderEpoch is Kafka's leader epoch of a partition in a Raft term. The base
// lets a partition that comes from another shard keep its epochs rising.
func LeaderEpoch(base int32, term uint64) int32 {
	return base + int32(term)
}

type epochStart struct {
	epoch  int32
	offset int64
}

// epochs lists, in order, the leader epochs that wrote to the log.
type epochs []epochStart

// note records that a batch is stored at offset in epoch.
func (es *epochs) note(epoch int32, offset int64) {
	if n := len(*es); n == 0 || (*es)[n-1].epoch < epoch {
		*es = append(*es, epochStart{epoch, offset})
	}
}

// trim forgets the epochs that ended at or before the log's start.
func (es *epochs) trim(start int64) {
	if i := es.holding(start); i >= 0 {
		*es = slices.Delete(*es, 0, i)
		(*es)[0].offset = start
	}
}

// holding is the index of the epoch that offset falls in, or -1.
func (es epochs) holding(offset int64) int {
	return sort.Search(len(es), func(i int) bool { return es[i].offset > offset }) - 1
}

func (es epochs) at(offset int64) int32 {
	if i := es.holding(offset); i >= 0 {
		return es[i].epoch
	}
	return NoEpoch
}

// endOf answers OffsetForLeaderEpoch. The current epoch may have written nothing.
func (es epochs) endOf(asked, current int32, logEnd int64) (epoch int32, end int64) {
	if asked < 0 || asked > current {
		return NoEpoch, -1
	}
	if asked == current {
		return current, logEnd
	}
	next := sort.Search(len(es), func(i int) bool { return es[i].epoch > asked })
	epoch, end = asked, logEnd
	if next > 0 {
		epoch = es[next-1].epoch
	}
	if next < len(es) {
		end = es[next].offset
	}
	return epoch, end
}

func (es epochs) save() []*partitionpb.EpochStart {
	saved := make([]*partitionpb.EpochStart, len(es))
	for i, e := range es {
		saved[i] = &partitionpb.EpochStart{Epoch: e.epoch, Offset: e.offset}
	}
	return saved
}

func loadEpochs(saved []*partitionpb.EpochStart) epochs {
	es := make(epochs, len(saved))
	for i, e := range saved {
		es[i] = epochStart{e.Epoch, e.Offset}
	}
	return es
}
