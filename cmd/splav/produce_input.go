package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/twmb/franz-go/pkg/kgo"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	inputLines = "lines"
	inputJSON  = "json"
	inputWhole = "whole"

	readBufferBytes = 64 << 10
	// jsonGrowth is how much longer than its record a JSON line can be: \u0001.
	jsonGrowth = 6
)

// A recordReader turns a file into records.
type recordReader struct {
	format       string
	keySeparator []byte
	keepEmpty    bool
	maxBytes     int

	skipped int64
}

func (r *recordReader) tooLarge() error {
	return fmt.Errorf("the record is too large: this topic takes batches of up to %d bytes (max.message.bytes)", r.maxBytes)
}

func (r *recordReader) read(input io.Reader, send func(*kgo.Record) error) error {
	if r.format == inputWhole {
		value, err := io.ReadAll(io.LimitReader(input, int64(r.maxBytes)+1))
		if err != nil {
			return err
		}
		return send(&kgo.Record{Value: value})
	}
	lines := bufio.NewReaderSize(input, readBufferBytes)
	// The decoder waits for three bytes, which would hold back a short first line.
	if first, _ := lines.Peek(1); len(first) == 1 && first[0] >= 0xef {
		lines = bufio.NewReaderSize(transform.NewReader(lines, unicode.BOMOverride(transform.Nop)), readBufferBytes)
	}
	for n := 1; ; n++ {
		line, err := r.readLine(lines)
		if errors.Is(err, io.EOF) {
			return nil
		}
		if err == nil {
			err = r.sendLine(line, send)
		}
		if err != nil {
			return fmt.Errorf("line %d: %w", n, err)
		}
	}
}

// readLine differs from bufio.Scanner in that a read error never yields half a line.
func (r *recordReader) readLine(lines *bufio.Reader) ([]byte, error) {
	limit := r.maxBytes
	if r.format == inputJSON {
		limit *= jsonGrowth
	}
	var line []byte
	for {
		part, err := lines.ReadSlice('\n')
		if line = append(line, part...); len(line) > limit {
			return nil, r.tooLarge()
		}
		switch {
		case errors.Is(err, io.EOF) && bytes.ContainsRune(bytes.TrimSuffix(line, []byte("\r")), '\r'):
			return nil, errors.New("lines seem to end in a bare CR; convert them to LF, or use --input whole")
		case err == nil, errors.Is(err, io.EOF) && len(line) > 0:
			return bytes.TrimSuffix(bytes.TrimSuffix(line, []byte("\n")), []byte("\r")), nil
		case !errors.Is(err, bufio.ErrBufferFull):
			return nil, err
		}
	}
}

func (r *recordReader) sendLine(line []byte, send func(*kgo.Record) error) error {
	switch {
	case len(bytes.TrimSpace(line)) == 0 && !r.keepEmpty:
		r.skipped++
		return nil
	case r.format == inputJSON:
		record, err := parseJSONRecord(line)
		if err != nil {
			return err
		}
		return send(record)
	case len(r.keySeparator) > 0:
		key, value, found := bytes.Cut(line, r.keySeparator)
		if !found {
			return fmt.Errorf("there is no key separator %q", r.keySeparator)
		}
		return send(&kgo.Record{Key: key, Value: value})
	}
	return send(&kgo.Record{Value: line})
}

// interruptible ends a blocked read when ctx does, which os.Stdin cannot.
func interruptible(ctx context.Context, input io.Reader) io.ReadCloser {
	reader, writer := io.Pipe()
	go func() {
		stop := context.AfterFunc(ctx, func() { writer.CloseWithError(errInterrupted) })
		defer stop()
		_, err := io.Copy(writer, input)
		writer.CloseWithError(err)
	}()
	return reader
}
