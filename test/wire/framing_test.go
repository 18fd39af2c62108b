package wire

import (
	"encoding/binary"
	"fmt"
	"slices"
	"testing"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// rawRequest frames a body behind a v1 header whose client id is null.
func rawRequest(key kmsg.Key, version int16, body ...byte) []byte {
	frame := binary.BigEndian.AppendUint32(nil, uint32(10+len(body)))
	frame = binary.BigEndian.AppendUint16(frame, uint16(key))
	frame = binary.BigEndian.AppendUint16(frame, uint16(version))
	return slices.Concat(frame, []byte{0, 0, 0, 1, 0xff, 0xff}, body)
}

func TestMalformedRequestsCloseOnlyTheirConnection(t *testing.T) {
	c := parallel(t)
	bystander := c.dial()
	for name, data := range map[string][]byte{
		"negative frame size":          {0xff, 0xff, 0xff, 0xff},
		"frame of 2 GiB":               {0x7f, 0xff, 0xff, 0xff},
		"frame shorter than a header":  {0, 0, 0, 2, 0, 3},
		"HTTP":                         []byte("GET / HTTP/1.1\r\n\r\n"),
		"unknown API":                  rawRequest(9999, 0),
		"version above the range":      rawRequest(kmsg.Metadata, 99, 0, 1, 0, 0, 0),
		"version below the range":      rawRequest(kmsg.Fetch, 0, 0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0),
		"missing body":                 rawRequest(kmsg.Metadata, 1),
		"array longer than the frame":  rawRequest(kmsg.Metadata, 1, 0x7f, 0xff, 0xff, 0xff),
		"string longer than the frame": rawRequest(kmsg.Metadata, 1, 0, 0, 0, 1, 0x7f, 0xff, 'a'),
		"null where none is allowed":   rawRequest(kmsg.FindCoordinator, 0, 0xff, 0xff),
		"compact array beyond frame":   rawRequest(kmsg.Metadata, 12, 0, 0xff, 0xff, 0xff, 0xff, 0x07),
		"billions of header tags":      rawRequest(kmsg.Metadata, 12, 0xff, 0xff, 0xff, 0xff, 0x07),
		"billions of body tags":        rawRequest(kmsg.Metadata, 12, 0, 1, 0, 0, 0xff, 0xff, 0xff, 0xff, 0x07),
	} {
		c.run(name, func(_ *testing.T, c cluster) {
			node := c.dial()
			node.write(data)
			node.wantClosed()
		})
	}
	wantEqual(t, "brokers", len(call(bystander, metadataRequest()).Brokers), len(c.brokers))
}

func TestNullIsAcceptedWhereAllowed(t *testing.T) {
	c := parallel(t)
	tp := c.newTopic(1)
	node := c.dial()
	// A null client id, and the null list of topics that means all of them.
	node.write(rawRequest(kmsg.Metadata, 1, 0xff, 0xff, 0xff, 0xff))
	reply := kmsg.MetadataResponse{Version: 1}
	check(t, reply.ReadFrom(node.readReply(1)))
	wantEqual(t, "topic is listed", listsTopic(&reply, tp.name), true)
}

func TestUnknownTaggedFieldsAreIgnored(t *testing.T) {
	c := parallel(t)
	req := metadataRequest()
	req.UnknownTags.Set(4711, []byte("from a later version"))
	wantEqual(t, "brokers", len(call(c.dial(), req).Brokers), len(c.brokers))
}

func TestRequestSentByteByByte(t *testing.T) {
	c := parallel(t)
	node, req := c.dial(), metadataRequest()
	for piece := range slices.Chunk(node.frame(req), 1) {
		node.write(piece)
	}
	wantEqual(t, "brokers", len(receiveReply(node, req, node.lastSent).Brokers), len(c.brokers))
}

func TestPipelinedRequestsTakeEffectAndAreAnsweredInOrder(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	var want []string
	var checks []func()
	for i := range int64(40) {
		want = append(want, fmt.Sprint("record ", i))
		receive := send(node, produceRequest(tp, 0, batchOf(want[i]).encode()))
		checks = append(checks, func() { wantEqual(t, "base offset", node.onlyProduced(receive()).BaseOffset, i) })
		if i%5 == 4 {
			// Cheap requests must neither overtake a produce nor miss it.
			end := send(node, listOffsetsRequest(tp, 0, latest))
			versions := send(node, apiVersionsRequest())
			checks = append(checks, func() {
				wantEqual(t, "end offset", end().Topics[0].Partitions[0].Offset, i+1)
				wantCode(t, "ApiVersions", versions().ErrorCode, nil)
			})
		}
	}
	for _, next := range checks {
		next()
	}
	node.wantValues(tp, 0, want...)
}

func TestRepliesWaitBehindALongPoll(t *testing.T) {
	tp := parallel(t).newTopic(1)
	node := tp.leader(0)
	poll := send(node, longPoll(fetchRequest(tp, fetchPartition(0, 0)), 1))
	versions := send(node, apiVersionsRequest())
	tp.leader(0).wantStored(tp, 0, batchOf("wake"), 0)
	wantEqual(t, "values", values(t, only(t, node.allFetched(poll())).RecordBatches), []string{"wake"})
	wantCode(t, "ApiVersions", versions().ErrorCode, nil)
}
