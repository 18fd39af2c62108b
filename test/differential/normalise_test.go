package differential

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/kmsg"

	"splav/test/raw"
)

// fields is a message as paths, such as "Topics[t].Partitions[0].ErrorCode", and their values.
type fields map[string]string

func (f fields) get(path string) string {
	if value, ok := f[path]; ok {
		return value
	}
	return absent
}

func (f fields) String() string {
	var text strings.Builder
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if f[path] != present {
			fmt.Fprintf(&text, "%s=%.80s ", path, f[path])
		}
	}
	return text.String()
}

func (f fields) errors() (codes []string) {
	for _, path := range slices.Sorted(maps.Keys(f)) {
		if strings.HasSuffix(path, "ErrorCode") && f[path] != "NONE" {
			codes = append(codes, f[path])
		}
	}
	return codes
}

// present is the value of a list's element as a whole.
const present = "present"

// identities are the fields that tell the elements of a list apart. Such a list is
// compared as a set, since the protocol gives its order no meaning.
var identities = []string{
	"Partition", "Topic", "TopicID", "Group", "MemberID", "Name", "ResourceName", "TransactionalID", "ProducerID", "FirstOffset", "Key",
}

// normaliser takes out of a message what must differ between two servers: ids,
// addresses, readings of the clock, and wording.
type normaliser struct {
	startedAt int64
	// aliases numbers the ids of each kind in the order they appear.
	aliases map[string]map[string]int
	// firstEpoch is the leader epoch of new partitions, from which the others count.
	firstEpoch int32
}

func newNormaliser(p plan) normaliser {
	return normaliser{startedAt: p.began, aliases: map[string]map[string]int{}}
}

func (n *normaliser) flatten(response kmsg.Response) fields {
	f := fields{}
	n.walk(f, "", "", reflect.ValueOf(response))
	return f
}

// describe leaves the aliases alone: an id that a script made up must not take a number.
func (n *normaliser) describe(req kmsg.Request) fields {
	f, scratch := fields{}, *n
	scratch.aliases = map[string]map[string]int{}
	for kind, numbers := range n.aliases {
		scratch.aliases[kind] = maps.Clone(numbers)
	}
	scratch.walk(f, "", "", reflect.ValueOf(req))
	return f
}

func (n *normaliser) walk(f fields, path, name string, v reflect.Value) {
	switch {
	case name == "ErrorMessage" || name == "Documentation" || name == "UnknownTags":
	case name == "RecordBatches" && !v.IsNil():
		n.batches(f, path, v.Bytes())
	case v.IsZero() && (v.Kind() == reflect.Pointer || name == "RecordBatches"):
		f[path] = "null"
	case v.Kind() == reflect.Pointer:
		n.walk(f, path, name, v.Elem())
	case v.Kind() == reflect.Struct:
		for field, value := range v.Fields() {
			n.walk(f, strings.TrimPrefix(path+"."+field.Name, "."), field.Name, value)
		}
	case v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Struct:
		for i := range v.Len() {
			element := fmt.Sprintf("%s[%s]", path, n.identity(v.Index(i), name, i))
			for f[element] == present {
				element += "again"
			}
			f[element] = present
			n.walk(f, element, name, v.Index(i))
		}
	default:
		f[path] = n.value(name, v)
	}
}

func (n *normaliser) identity(element reflect.Value, list string, position int) string {
	var parts []string
	for _, name := range identities {
		field := reflect.Indirect(element.FieldByName(name))
		if field.IsValid() && list != "ConfigSynonyms" {
			parts = append(parts, n.value(name, field))
		}
	}
	if len(parts) == 0 {
		return fmt.Sprint(position)
	}
	return strings.Trim(strings.Join(parts, ","), ",")
}

func (n *normaliser) value(name string, v reflect.Value) string {
	text := fmt.Sprint(v)
	switch name {
	case "ErrorCode", "ConfigErrorCode":
		if err := kerr.TypedErrorForCode(int16(v.Int())); err != nil {
			return err.Message
		}
		return "NONE"
	case "Host", "ClusterID":
		return fmt.Sprint("given: ", !v.IsZero())
	case "SessionID":
		if !v.IsZero() {
			return n.alias("session", text)
		}
	case "Port":
		return fmt.Sprint("given: ", v.Int() > 0)
	case "TopicID":
		if !v.IsZero() {
			return n.alias("topic", text)
		}
		return ""
	case "MemberID", "LeaderID":
		if !v.IsZero() && v.Kind() == reflect.String {
			return n.alias("member", text)
		}
	case "ProducerID":
		if v.Int() >= 0 {
			return n.alias("producer", text)
		}
	case "LeaderEpoch", "PartitionLeaderEpoch", "CurrentLeaderEpoch":
		if v.Int() >= int64(n.firstEpoch) {
			return fmt.Sprint("first+", v.Int()-int64(n.firstEpoch))
		}
	case "CoordinatorEpoch":
		return fmt.Sprint("given: ", v.Int() >= 0)
	case "Timestamp", "FirstTimestamp", "MaxTimestamp", "LogAppendTime", "LastTimestamp", "StartTimestamp":
		// Scripts stamp their records before the sequence began, or far ahead.
		if since := v.Int() - n.startedAt; since >= 0 && since < hourMillis {
			return "now"
		}
	case "Partitions", "SubscribedTopics":
		return fmt.Sprint(slices.Sorted(strings.FieldsSeq(strings.Trim(text, "[]"))))
	}
	if v.Kind() == reflect.Slice && v.Type().Elem().Kind() == reflect.Uint8 {
		return fmt.Sprintf("%q", v.Bytes())
	}
	return text
}

func (n *normaliser) alias(kind, id string) string {
	if n.aliases[kind] == nil {
		n.aliases[kind] = map[string]int{}
	}
	if n.aliases[kind][id] == 0 {
		n.aliases[kind][id] = len(n.aliases[kind]) + 1
	}
	return fmt.Sprint(kind, n.aliases[kind][id])
}

// batches compares what is in them. Their CRCs cover ids, so those are only verified.
func (n *normaliser) batches(f fields, path string, data []byte) {
	batches, rest, err := raw.DecodeBatches(data)
	if f[path+".Partial"] = fmt.Sprint(len(rest) > 0); err != nil {
		f[path] = err.Error()
	}
	for _, b := range batches {
		element := fmt.Sprintf("%s[%d]", path, b.FirstOffset)
		f[element] = present
		plain, err := kgo.DefaultDecompressor().Decompress(b.Records, kgo.CompressionCodecType(b.Attributes&raw.CodecBits))
		var records []kmsg.Record
		if err == nil {
			records, err = raw.DecodeRecords(plain)
		}
		if err != nil {
			f[element] = err.Error()
		}
		b.Length, b.CRC, b.Records = 0, 0, nil
		n.walk(f, element, "", reflect.ValueOf(b))
		for i, record := range records {
			if b.Attributes&raw.ControlBit != 0 && len(record.Value) == 6 {
				record.Value = record.Value[:2] // the rest is the coordinator's epoch
			}
			at := fmt.Sprintf("%s.Records[%d]", element, i)
			f[at] = fmt.Sprintf("+%d at +%d: %#v = %#v", record.OffsetDelta, record.TimestampDelta64, record.Key, record.Value)
			f[at+".Headers"] = fmt.Sprint(record.Headers)
		}
	}
}
