package replication

// roomShare divides the free space among the logs. At pinFactor times their room,
// and with their spare files, they take under half of it together.
const roomShare = 32

// Dir is the node's data directory.
func (h *Host) Dir() string { return h.options.Dir }

// fitToDisk checkpoints sooner as the disk fills, so that the logs of all groups
// stay within what is free. A disk that cannot be asked changes nothing.
func (c *checkpointer) fitToDisk() error {
	volume, err := c.host.options.FS.Space(c.host.options.Dir)
	if err != nil {
		return nil //nolint:nilerr // a broken disk shows in the next write
	}
	groups := int64(max(len(c.host.identity.stored.Load().Groups), 1))
	room := min(max(volume.FreeBytes/(roomShare*groups), minWALFileBytes), c.host.options.CheckpointBytes)
	c.roomBytes.Store(room)
	return c.log.SetRoom(room)
}
