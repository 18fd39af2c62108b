package partition

import (
	"encoding/binary"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/protobuf/proto"

	"splav/partition/partitionpb"
)

func sampleAppends() command {
	return command{timeMs: 1_700_000_000_000, leaderEpoch: 0, appends: []target{
		{id: orders, batch: batchOf("a=1")},
		{id: ID{orders.Topic, 999}, follows: true, batch: batchOf("b=2", "c=3")},
		{id: ID{accounts.Topic, -1}, batch: batchOf("d")},
	}}
}

// agreesWithProtobuf compares what decode made of an entry with the generated code's reading.
func agreesWithProtobuf(t *testing.T, c *command, entry []byte) {
	var header partitionpb.Command
	must(t, proto.Unmarshal(entry[headerLengthBytes:][:binary.BigEndian.Uint32(entry)], &header))
	epoch := NoEpoch
	if header.LeaderEpoch != nil {
		epoch = *header.LeaderEpoch
	}
	if header.TimeMs != c.timeMs || epoch != c.leaderEpoch || len(header.Appends) != len(c.appends) || (header.Change == nil) != (c.change == nil) {
		t.Fatalf("decoded %+v from %v", c, &header)
	}
	var id ID
	for i, want := range header.Appends {
		copy(id.Topic[:], want.TopicId)
		if id.Index = want.Index; c.appends[i].id != id || c.appends[i].follows != want.Follows {
			t.Fatalf("decoded %+v from %v", c.appends[i], want)
		}
	}
}

func TestAppendCommandsRoundTripAsProtobuf(t *testing.T) {
	want := sampleAppends()
	entry := encodeAppends(want)
	var got command
	must(t, got.decode(entry))
	if diff := cmp.Diff(want, got, cmp.AllowUnexported(command{}, target{})); diff != "" {
		t.Fatal(diff)
	}
	agreesWithProtobuf(t, &got, entry)
	for length := range entry {
		if got.decode(entry[:length]) == nil {
			t.Fatalf("the first %d bytes pass for a command", length)
		}
	}
}

func TestACommandFromALaterReleaseIsRefused(t *testing.T) {
	header := appendNumber(nil, 15, 1)
	var c command
	if c.decode(append(binary.BigEndian.AppendUint32(nil, uint32(len(header))), header...)) == nil {
		t.Fatal("an unknown field was skipped")
	}
}

func FuzzCommandDecoder(f *testing.F) {
	var s script
	s.add(encodeAppends(sampleAppends()))
	s.define(1, definition(orders, plain))
	s.moveStart(orders, 7)
	for _, entry := range s.entries {
		f.Add(entry.Command)
	}
	f.Fuzz(func(t *testing.T, entry []byte) {
		var c command
		if c.decode(entry) == nil {
			agreesWithProtobuf(t, &c, entry)
		}
	})
}

// A field that is left out would make the shard differ from the metadata for ever.
func TestEveryConfigFieldTravels(t *testing.T) {
	for i := range reflect.TypeFor[Config]().NumField() {
		var config Config
		switch field := reflect.ValueOf(&config).Elem().Field(i); field.Kind() {
		case reflect.String:
			field.SetString("zstd")
		case reflect.Bool:
			field.SetBool(true)
		case reflect.Float64:
			field.SetFloat(0.25)
		default:
			field.SetInt(-7)
		}
		if got := *loadConfig(saveConfig(&config)); got != config {
			t.Errorf("%s is lost", reflect.TypeFor[Config]().Field(i).Name)
		}
	}
}

func TestLogDirectoriesHaveLegalNames(t *testing.T) {
	longest := Definition{ID: ID{Index: 1<<31 - 1}, TopicName: strings.Repeat("x", 249)}
	if name := logDirName(longest.save(), 1<<32-1); len(name) > 255 {
		t.Errorf("%d bytes: %s", len(name), name)
	}
	odd := Definition{ID: ID{orders.Topic, 3}, TopicName: "../a b"}
	if got, want := logDirName(odd.save(), 0), ".._a_b-3-AQAAAAAAAAAAAAAAAAAAAA"; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
