package broker

import "splav/protocol"

// AdvertiseHTTP has ApiVersions tell splav's own commands where this node serves
// HTTP. Call it before Serve.
func (b *Broker) AdvertiseHTTP(url string) { b.httpURL = url }

// Server is what serves the connections, for those who measure it.
func (b *Broker) Server() *protocol.Server { return b.server }
