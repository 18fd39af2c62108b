package doctor

import (
	"fmt"
	"time"
)

const (
	// A disk is slow if at least fewestSyncs have taken slowSync on average.
	slowSync    = 100 * time.Millisecond
	fewestSyncs = 5

	fullWithin = 24 * time.Hour
	// lowShare of a volume is too little to have free, however slowly it fills.
	lowShare = 0.05
)

func nodeDown(n Node) *Finding {
	if n.Reachable {
		return nil
	}
	return &Finding{
		Kind: NodeDown, Severity: Warning, Node: &n.ID, What: fmt.Sprintf("Node %d is down.", n.ID),
		Evidence: []string{"The node that was asked cannot reach its peer port."},
		Fix:      fmt.Sprintf("Start it, or mend the network to it. If it is gone for good, run `splav cluster decommission %d`.", n.ID),
	}
}

func (e *Evidence) slowDisk(n Node) *Finding {
	if n.Node == nil || n.Syncs.Span < e.Window || n.Syncs.By < fewestSyncs {
		return nil
	}
	mean := time.Duration(n.SyncTime.By / n.Syncs.By)
	if mean < slowSync {
		return nil
	}
	return &Finding{
		Kind: SlowDisk, Severity: Warning, Node: &n.ID, What: fmt.Sprintf("The disk of node %d is slow, and writes wait for it.", n.ID),
		Evidence: []string{fmt.Sprintf("%d fsyncs in %s took %d ms on average.", n.Syncs.By, about(n.Syncs.Span), mean.Milliseconds())},
		Fix:      "Look for another process on the volume, a cloud volume that has run out of IOPS or burst credit, or a failing drive.",
	}
}

func (e *Evidence) diskFilling(n Node) *Finding {
	if n.Node == nil || n.TotalBytes == 0 {
		return nil
	}
	free, rate := float64(n.FreeBytes), -n.Free.PerSecond()
	f := &Finding{
		Kind: DiskFilling, Severity: Warning, Node: &n.ID, What: fmt.Sprintf("The disk of node %d is nearly full.", n.ID),
		Evidence: []string{fmt.Sprintf("%s of %s is free, and logs take %s.", size(free), size(float64(n.TotalBytes)), size(float64(n.LogBytes)))},
		Fix:      "Find the largest topics with `splav cluster disk`. Lower their retention, trim them with `splav topic trim`, or grow the volume.",
	}
	if in := seconds(free / rate); rate > 0 && n.Free.Span >= e.Window && in <= fullWithin {
		f.What = fmt.Sprintf("The disk of node %d will be full in about %s.", n.ID, about(in))
		f.Evidence = append(f.Evidence, fmt.Sprintf("It has lost %s a second over %s.", size(rate), about(n.Free.Span)))
		if in <= soon {
			f.Severity = Critical
		}
	} else if free > lowShare*float64(n.TotalBytes) {
		return nil
	}
	if free <= lowShare/5*float64(n.TotalBytes) {
		f.Severity = Critical
	}
	return f
}

// UnreachableAddress is for a client to report, since only it knows what it can reach.
func UnreachableAddress(node int32, address, reached string, cause error) *Finding {
	return &Finding{
		Kind: Unreachable, Severity: Critical, Node: &node,
		What:     fmt.Sprintf("Node %d advertises %s, which does not lead to it from here. Clients here connect, and then hang or fail.", node, address),
		Evidence: []string{fmt.Sprintf("The cluster answers at %s.", reached), fmt.Sprintf("At %s: %v.", address, cause)},
		Fix:      "Start the node with --advertise set to an address that clients can reach, or open the port. Clients in different networks need a listener each, in advertised.listeners.",
	}
}
