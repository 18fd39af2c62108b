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
	if d.GetStay() > 0 {
		name = fmt.Sprintf("%s+%x", name, d.GetStay())
	}
	if number > 0 {
		name = fmt.Sprintf("%s.%d", name, number)
	}
	return name
}

func markerName(d doom) string {
	name := topicIDs.EncodeToString(d.Topic[:])
	if d.Index != everyIndex {
		name = fmt.Sprintf("%s+%d+%x", name, d.Index, d.stay)
	}
	return name + deletedSuffix
}

func parseMarkerName(name string) (doom, bool) {
	spelled, ok := strings.CutSuffix(name, deletedSuffix)
	spelled, rest, partial := strings.Cut(spelled, "+")
	topic, err := topicIDs.DecodeString(spelled)
	if !ok || err != nil || len(topic) != len(ID{}.Topic) {
		return doom{}, false
	}
	d := wholeTopic([16]byte(topic))
	if partial {
		_, err = fmt.Sscanf(rest, "%d+%x", &d.Index, &d.stay)
	}
	return d, err == nil
}
