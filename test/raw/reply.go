// Package raw builds batches and reads replies for tests that speak the protocol
// themselves. It uses kmsg and the compression libraries, never splav's own code,
// whose mistakes would then cancel out.
package raw

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kmsg"
)

// ReadReply returns what follows the correlation id of the next reply.
func ReadReply(socket io.Reader, correlationID int32) ([]byte, error) {
	var size int32
	if err := binary.Read(socket, binary.BigEndian, &size); err != nil {
		return nil, err
	}
	frame := make([]byte, size)
	if _, err := io.ReadFull(socket, frame); err != nil {
		return nil, fmt.Errorf("reply of %d bytes cut short: %w", size, err)
	}
	if got := int32(binary.BigEndian.Uint32(frame)); got != correlationID {
		return nil, fmt.Errorf("got the reply to request %d, want the one to %d", got, correlationID)
	}
	return frame[4:], nil
}

// DecodeReply decodes what ReadReply returned, more strictly than kmsg does.
func DecodeReply(request kmsg.Request, body []byte) (kmsg.Response, error) {
	response := request.ResponseKind()
	name := fmt.Sprintf("%s v%d", kmsg.NameForKey(request.Key()), request.GetVersion())
	// ApiVersions keeps the old header, so that any client can read it.
	if response.IsFlexible() && kmsg.Key(request.Key()) != kmsg.ApiVersions {
		if body[0] != 0 {
			return nil, fmt.Errorf("%s: the reply's header has %d tags", name, body[0])
		}
		body = body[1:]
	}
	if err := response.ReadFrom(body); err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	// kmsg overlooks trailing bytes and forbidden nulls; other clients do not.
	if again := response.AppendTo(nil); !bytes.Equal(again, body) {
		return nil, fmt.Errorf("%s: the reply is not in canonical form:\n got %.200x\nwant %.200x", name, body, again)
	}
	return response, nil
}
