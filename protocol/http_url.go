package protocol

// A client that calls itself OwnSoftwareName in ApiVersions finds the node's HTTP
// URL in the reply's tagged field HTTPURLTag. Kafka numbers its tags from zero.
const (
	OwnSoftwareName = "splav"
	HTTPURLTag      = 10000
)
