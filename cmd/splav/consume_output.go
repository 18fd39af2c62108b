package main

import (
	"bufio"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"slices"
	"strings"

	"github.com/mattn/go-isatty"
	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/sys/unix"
)

var recordFields = map[string]func(*kgo.Record) string{
	"partition": func(r *kgo.Record) string { return number(r.Partition) },
	"offset":    func(r *kgo.Record) string { return number(r.Offset) },
	"timestamp": func(r *kgo.Record) string { return r.Timestamp.UTC().Format("2006-01-02T15:04:05.000Z") },
	"key":       func(r *kgo.Record) string { return string(r.Key) },
	"headers": func(r *kgo.Record) string {
		pairs := make([]string, len(r.Headers))
		for i, h := range r.Headers {
			pairs[i] = h.Key + "=" + string(h.Value)
		}
		return strings.Join(pairs, ",")
	},
}

// A recordWriter prints records, a line each. Errors surface in Flush.
type recordWriter struct {
	*bufio.Writer
	json         *json.Encoder // nil for text
	fields       []string
	keySeparator []byte
	file         *os.File // nil unless the output is one
	terminal     bool
}

func newRecordWriter(out io.Writer, asJSON bool, fields []string, keySeparator []byte) (*recordWriter, error) {
	if i := slices.IndexFunc(fields, func(name string) bool { return recordFields[name] == nil }); i >= 0 {
		return nil, fmt.Errorf("--show %q: want partition, offset, timestamp, key or headers", fields[i])
	}
	w := &recordWriter{Writer: bufio.NewWriterSize(out, readBufferBytes), fields: fields, keySeparator: keySeparator}
	if asJSON {
		w.json = newJSONEncoder(w)
	}
	if file, ok := out.(*os.File); ok {
		w.file, w.terminal = file, isatty.IsTerminal(file.Fd())
	}
	return w, nil
}

func (w *recordWriter) print(r *kgo.Record) {
	if w.json != nil {
		_ = w.json.Encode(newJSONRecord(r))
		return
	}
	for _, name := range w.fields {
		_, _ = w.WriteString(printable(recordFields[name](r)) + "\t")
	}
	if len(w.keySeparator) > 0 {
		w.data(r.Key)
		_, _ = w.Write(w.keySeparator)
	}
	w.data(r.Value)
	_ = w.WriteByte('\n')
}

// data goes to files and pipes byte for byte, but must not drive a terminal.
func (w *recordWriter) data(data []byte) {
	if w.terminal {
		data = []byte(printableLines(string(data)))
	}
	_, _ = w.Write(data)
}

// abandoned reports that the reader of a pipe has gone, as `head` does, without
// waiting for a record to write.
func (w *recordWriter) abandoned() bool {
	if w.file == nil {
		return false
	}
	polled := []unix.PollFd{{Fd: int32(w.file.Fd())}}
	_, err := unix.Poll(polled, 0)
	return err == nil && polled[0].Revents&(unix.POLLERR|unix.POLLHUP) != 0
}
