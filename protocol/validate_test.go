package protocol

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kbin"
	"github.com/twmb/franz-go/pkg/kerr"
)

var anyBatch = BatchRules{MaxBytes: math.MaxInt32, EarliestTimestamp: math.MinInt64, LatestTimestamp: math.MaxInt64}

func validate(records []byte, rules BatchRules) (Batch, error) {
	validator := NewValidator(13)
	return validator.Validate(records, rules)
}

func twoRecords() Batch {
	return NewBatch([]Record{{Timestamp: 100, Key: []byte("k"), Value: []byte("v")}, {Timestamp: 200, Value: []byte("w")}})
}

func TestValidateRefusesMalformedBatches(t *testing.T) {
	sealed := func(change func(Batch)) Batch {
		batch := twoRecords()
		change(batch)
		return batch.seal()
	}
	counting := func(count int32) Batch {
		return sealed(func(b Batch) { b.putInt32(recordCountAt, count); b.putInt32(lastOffsetDeltaAt, count-1) })
	}
	const offsetDeltaAt, keyLengthAt = BatchHeaderBytes + 3, BatchHeaderBytes + 4
	flipped, short := twoRecords(), twoRecords()
	flipped[len(flipped)-2] ^= 1
	short.putInt32(lengthAt, 4)

	for name, test := range map[string]struct {
		records Batch
		want    *kerr.Error
	}{
		"nothing":                  {nil, kerr.InvalidRecord},
		"truncated":                {twoRecords()[:70], kerr.InvalidRecord},
		"two batches":              {append(twoRecords(), twoRecords()...), kerr.InvalidRecord},
		"flipped bit":              {flipped, kerr.CorruptMessage},
		"length inside the header": {short, kerr.CorruptMessage},
		"old format":               {sealed(func(b Batch) { b[magicAt] = 1 }), kerr.InvalidRecord},
		"future format":            {sealed(func(b Batch) { b[magicAt] = 3 }), kerr.CorruptMessage},
		"base offset":              {sealed(func(b Batch) { b.putInt64(baseOffsetAt, 1) }), kerr.InvalidRecord},
		"no records":               {NewBatch(nil), kerr.InvalidRecord},
		"count too low":            {counting(1), kerr.InvalidRecord},
		"count too high":           {counting(math.MaxInt32), kerr.InvalidRecord},
		"last offset delta":        {sealed(func(b Batch) { b.putInt32(lastOffsetDeltaAt, 5) }), kerr.InvalidRecord},
		"record's offset delta":    {sealed(func(b Batch) { b[offsetDeltaAt] = 2 }), kerr.InvalidRecord},
		"key past its record":      {sealed(func(b Batch) { b[keyLengthAt] = 100 }), kerr.InvalidRecord},
		"negative header count":    {sealed(func(b Batch) { b[len(b)-1] = 1 }), kerr.InvalidRecord},
		"null header key":          {NewBatch([]Record{{Headers: []byte{2, 1, 1}}}), kerr.InvalidRecord},
		"control":                  {sealed(func(b Batch) { b.putAttributes(controlFlag) }), kerr.InvalidRecord},
		"transactional, no id":     {sealed(func(b Batch) { b.putAttributes(transactionalFlag) }), kerr.InvalidRecord},
		"log append time":          {sealed(func(b Batch) { b.putAttributes(logAppendTimeFlag) }), kerr.InvalidTimestamp},
		"producer, no sequence":    {sealed(func(b Batch) { b.putInt64(producerIDAt, 1) }), kerr.InvalidRecord},
		"unknown codec":            {sealed(func(b Batch) { b.putAttributes(6) }), kerr.UnsupportedCompressionType},
	} {
		if _, err := validate(test.records, anyBatch); ErrorCode(err) != test.want.Code {
			t.Errorf("%s: got %v, want %s", name, err, test.want.Message)
		}
	}
}

func TestValidateRefusesBrokenCompression(t *testing.T) {
	for _, codec := range allCodecs[1:] {
		whole := compressed(t, twoRecords(), codec)
		for name, body := range map[string][]byte{
			"not compressed": twoRecords()[BatchHeaderBytes:],
			"empty":          nil,
			"cut":            whole[BatchHeaderBytes : len(whole)-10],
		} {
			if _, err := validate(withBody(whole, codec, body), anyBatch); !errors.Is(err, kerr.InvalidRecord) {
				t.Errorf("%v, %s: %v", codec, name, err)
			}
		}
		if _, err := validate(whole, anyBatch); err != nil {
			t.Errorf("%v, after those: %v", codec, err)
		}
	}
}

func TestValidateAppliesTheTopicsRules(t *testing.T) {
	for name, test := range map[string]struct {
		change  func(*BatchRules)
		want    *kerr.Error
		culprit int32
	}{
		"size":      {func(r *BatchRules) { r.MaxBytes = len(twoRecords()) - 1 }, kerr.MessageTooLarge, -1},
		"null key":  {func(r *BatchRules) { r.NeedsKey = true }, kerr.InvalidRecord, 1},
		"too early": {func(r *BatchRules) { r.EarliestTimestamp = 101 }, kerr.InvalidTimestamp, 0},
		"too late":  {func(r *BatchRules) { r.LatestTimestamp = 199 }, kerr.InvalidTimestamp, 1},
	} {
		rules := BatchRules{MaxBytes: len(twoRecords()), EarliestTimestamp: 100, LatestTimestamp: 200}
		if _, err := validate(twoRecords(), rules); err != nil {
			t.Fatalf("at the limits: %v", err)
		}
		test.change(&rules)
		_, err := validate(twoRecords(), rules)
		culprit := int32(-1)
		if blamed, ok := errors.AsType[*RecordError](err); ok {
			culprit = blamed.Index
		}
		if !errors.Is(err, test.want) || culprit != test.culprit {
			t.Errorf("%s: got %v for record %d", name, err, culprit)
		}
	}
}

func TestZstdNeedsProduceV7(t *testing.T) {
	for version, want := range map[int16]int16{6: kerr.UnsupportedCompressionType.Code, 7: 0} {
		validator := NewValidator(version)
		if _, err := validator.Validate(compressed(t, twoRecords(), Zstd), anyBatch); ErrorCode(err) != want {
			t.Errorf("v%d: %v", version, err)
		}
	}
}

func TestValidateCorrectsTheMaxTimestamp(t *testing.T) {
	for _, codec := range allCodecs {
		want := compressed(t, twoRecords(), codec)
		sent := slices.Clone(want)
		sent.putInt64(maxTimestampAt, NoTimestamp)
		if got, err := validate(sent.seal(), anyBatch); err != nil || !bytes.Equal(got, want) {
			t.Errorf("%v: got %x, %v", codec, got, err)
		}
	}
}

func TestCompressionBombsAreRefused(t *testing.T) {
	plain := NewBatch([]Record{{Value: make([]byte, 2<<20)}})
	for _, codec := range allCodecs[1:] {
		_, err := compressed(t, plain, codec).scan(1<<20, func(*Record, []byte) error { return nil })
		if !errors.Is(err, kerr.MessageTooLarge) {
			t.Errorf("%v: %v", codec, err)
		}
	}

	claim := compressed(t, withBody(plain, Uncompressed, append(kbin.AppendVarint(nil, math.MaxInt32), plain...)), Gzip)
	if _, err := validate(claim, anyBatch); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("a record that claims 2 GiB: %v", err)
	}

	bomb, validator := compressed(t, plain, Zstd), Validator{version: 13, expansionLeft: 3 << 20}
	if _, err := validator.Validate(bomb, anyBatch); err != nil {
		t.Errorf("a request's first batch: %v", err)
	}
	if _, err := validator.Validate(bomb, anyBatch); !errors.Is(err, kerr.MessageTooLarge) {
		t.Errorf("the batch that takes a request past its limit: %v", err)
	}
}

func manyRecords(count int) Batch {
	records := make([]Record, count)
	for i := range records {
		records[i] = Record{Key: fmt.Appendf(nil, "key %d", i), Value: fmt.Appendf(nil, "%0200d", i*7919)}
	}
	return NewBatch(records)
}

func TestValidateDoesNotAllocatePerRecord(t *testing.T) {
	const records = 2000
	for _, codec := range allCodecs {
		batch := compressed(t, manyRecords(records), codec)
		allocations := testing.AllocsPerRun(5, func() {
			if _, err := validate(batch, anyBatch); err != nil {
				t.Fatal(err)
			}
		})
		// Not zero: a pool may drop a decompressor at any time.
		if allocations > records/20 {
			t.Errorf("%v: %v allocations for %d records", codec, allocations, records)
		}
	}
}

func TestErrorsBecomeReplyFields(t *testing.T) {
	for _, test := range []struct {
		err     error
		code    int16
		message string
	}{
		{fmt.Errorf("%w: the cause", kerr.InvalidConfig), kerr.InvalidConfig.Code, "the cause"},
		{kerr.InvalidConfig, kerr.InvalidConfig.Code, kerr.InvalidConfig.Description},
		{context.DeadlineExceeded, kerr.RequestTimedOut.Code, context.DeadlineExceeded.Error()},
		{errors.New(strings.Repeat("x", 1<<16)), kerr.UnknownServerError.Code, strings.Repeat("x", maxErrorMessageBytes)},
	} {
		if code, message := ErrorCode(test.err), *ErrorMessage(test.err); code != test.code || message != test.message {
			t.Errorf("%.40v: got %d, %.40q", test.err, code, message)
		}
	}
	if ErrorCode(nil) != 0 || ErrorMessage(nil) != nil {
		t.Error("nil is reported as an error")
	}
}

// What is accepted must be readable, and agree with its own header.
func FuzzValidate(f *testing.F) {
	for _, codec := range allCodecs {
		f.Add([]byte(compressed(f, twoRecords(), codec)))
	}
	f.Fuzz(func(t *testing.T, sent []byte) {
		sent = slices.Clone(sent)
		if len(sent) >= BatchHeaderBytes {
			Batch(sent).seal() // or the CRC would stop nearly every input
		}
		batch, err := validate(sent, anyBatch)
		if err != nil {
			if ErrorCode(err) == kerr.UnknownServerError.Code {
				t.Fatalf("no Kafka code in %v", err)
			}
			return
		}
		records := recordsOf(t, batch)
		for i, record := range records {
			if record.Offset != int64(i) || record.Timestamp > batch.MaxTimestamp() {
				t.Fatalf("record %d has offset %d and time %d", i, record.Offset, record.Timestamp)
			}
		}
		if int64(len(records)) != batch.LastOffset()+1 {
			t.Fatalf("%d records end at offset %d", len(records), batch.LastOffset())
		}
	})
}

func BenchmarkValidate(b *testing.B) {
	for _, count := range []int{1, 4000} {
		plain := manyRecords(count)
		for _, codec := range allCodecs {
			batch := compressed(b, plain, codec)
			b.Run(fmt.Sprintf("%v/%d", codec, count), func(b *testing.B) {
				b.SetBytes(int64(len(plain)))
				b.ReportAllocs()
				for b.Loop() {
					if _, err := validate(batch, anyBatch); err != nil {
						b.Fatal(err)
					}
				}
			})
		}
	}
}
