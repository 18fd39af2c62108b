package splav

import "splav/queue"

func (n *Node) Queues() *queue.Engine { return n.queues }
