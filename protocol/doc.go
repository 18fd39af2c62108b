// Package protocol is Kafka's wire: record batches, request framing and the
// connection server. The messages themselves are franz-go's kmsg types, and
// what a request means is left to whoever supplies the routes.
package protocol
