package replication

// Nodes are the cluster's members by id, up or down, each with the disk that it
// was last known to have.
func (h *Host) Nodes() []Member { return h.Founders() }
