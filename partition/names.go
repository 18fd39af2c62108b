package partition

import (
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"

	"splav/partition/partitionpb"
)

const (
	// maxNameInDirBytes leaves room for the rest within a file name's 255 bytes.
	maxNameInDirBytes = 200

	deletedSuffix = ".deleted"
	progressName  = "pulled"
)

// topicIDs spells topic ids as Kafka's tools do.
var topicIDs = base64.RawURLEncoding

var unsafeInName = regexp.MustCompile(`[^A-Za-z0-9._-]`)

// logDirName starts with the topic's name for people's sake. The rest makes it unique.
func logDirName(d *partitionpb.Definition, number uint32) string {
	topic := d.GetTopicName()
	topic = unsafeInName.ReplaceAllLiteralString(topic[:min(len(topic), maxNameInDirBytes)], "_")
	id := loadID(d.GetId())
	name := fmt.Sprintf("%s-%d-%s", topic, id.Index, topicIDs.EncodeToString(id.Topic[:]))
	if number > 0 {
		name = fmt.Sprintf("%s.%d", name, number)
	}
	return name
}

func markerName(topic [16]byte) string {
	return topicIDs.EncodeToString(topic[:]) + deletedSuffix
}

func parseMarkerName(name string) (topic [16]byte, ok bool) {
	spelled, ok := strings.CutSuffix(name, deletedSuffix)
	if !ok {
		return topic, false
	}
	decoded, err := topicIDs.DecodeString(spelled)
	if err != nil || len(decoded) != len(topic) {
		return topic, false
	}
	return [16]byte(decoded), true
}
