package broker

import "github.com/twmb/franz-go/pkg/kmsg"

// features are the levels by which clients choose a protocol. They come with the
// release: lower ones are served too, and none can be switched off.
var features = []struct {
	name  string
	level int16
}{
	{"group.version", 1},
	{"share.version", 1},
	{"transaction.version", 2},
}

// metadataVersion is that of Kafka 4.4. Tools read from it which release they talk to.
const metadataVersion = 33

func listFeatures(response *kmsg.ApiVersionsResponse, version int16) {
	response.FinalizedFeaturesEpoch = 0
	response.SupportedFeatures = append(response.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{
		Name: "metadata.version", MinVersion: metadataVersion, MaxVersion: metadataVersion,
	})
	response.FinalizedFeatures = append(response.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{
		Name: "metadata.version", MinVersionLevel: metadataVersion, MaxVersionLevel: metadataVersion,
	})
	for _, feature := range features {
		if version >= 4 { // older clients fail on a minimum of 0
			response.SupportedFeatures = append(response.SupportedFeatures, kmsg.ApiVersionsResponseSupportedFeature{Name: feature.name, MaxVersion: feature.level})
		}
		response.FinalizedFeatures = append(response.FinalizedFeatures, kmsg.ApiVersionsResponseFinalizedFeature{
			Name: feature.name, MinVersionLevel: feature.level, MaxVersionLevel: feature.level,
		})
	}
}
