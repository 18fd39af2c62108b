package disk

import (
	"encoding/binary"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"path/filepath"
)

// A record is a small file that is written whole:
//
//	+--------+------------+--------------+------+
//	| "SPLV" | CRC-32C: 4 | version: 4   | body |
//	+--------+------------+--------------+------+
//
// Numbers are big-endian, and the CRC covers all that follows it.
const (
	recordMagic       = "SPLV"
	recordHeaderBytes = 12

	// MaxRecordBytes is the limit on a record's body.
	MaxRecordBytes = 1 << 30

	// TemporarySuffix marks the file that a crash in WriteRecord may leave behind.
	TemporarySuffix = ".tmp"
)

// ErrVersion means that a file is intact, but in a format that this release does not read.
var ErrVersion = errors.New("unsupported format version")

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// EncodeRecord frames body with a format version and a checksum.
func EncodeRecord(version uint32, body []byte) []byte {
	record := make([]byte, recordHeaderBytes, recordHeaderBytes+len(body))
	copy(record, recordMagic)
	binary.BigEndian.PutUint32(record[8:], version)
	record = append(record, body...)
	binary.BigEndian.PutUint32(record[4:], crc32.Checksum(record[8:], castagnoli))
	return record
}

// DecodeRecord returns the body of a record, or ErrDamaged or ErrVersion.
func DecodeRecord(record []byte, version uint32) ([]byte, error) {
	if len(record) < recordHeaderBytes || string(record[:4]) != recordMagic {
		return nil, fmt.Errorf("%w: no splav header", ErrDamaged)
	}
	if binary.BigEndian.Uint32(record[4:]) != crc32.Checksum(record[8:], castagnoli) {
		return nil, fmt.Errorf("%w: wrong checksum", ErrDamaged)
	}
	if found := binary.BigEndian.Uint32(record[8:]); found != version {
		return nil, fmt.Errorf("%w: the file has version %d, this release of splav reads %d", ErrVersion, found, version)
	}
	return record[recordHeaderBytes:], nil
}

// WriteRecord replaces a file durably: a crash leaves the old body or the new.
// Calls for one name must not overlap.
func WriteRecord(fs FS, name string, version uint32, body []byte) error {
	if len(body) > MaxRecordBytes {
		return fmt.Errorf("%s: %d bytes is over the limit of %d", name, len(body), MaxRecordBytes)
	}
	temporary := name + TemporarySuffix
	file, err := fs.Open(temporary, Create)
	if err != nil {
		return err
	}
	if err := errors.Join(overwrite(file, EncodeRecord(version, body)), file.Close()); err != nil {
		return err
	}
	if err := fs.Rename(temporary, name); err != nil {
		return err
	}
	return fs.SyncDir(filepath.Dir(name))
}

func overwrite(file File, content []byte) error {
	if _, err := file.WriteAt(content, 0); err != nil {
		return err
	}
	if err := file.Truncate(int64(len(content))); err != nil {
		return err
	}
	return file.Sync()
}

// ReadRecord returns the body of a record file. Its error may wrap
// fs.ErrNotExist, ErrDamaged or ErrVersion.
func ReadRecord(fs FS, name string, version uint32) ([]byte, error) {
	file, err := fs.Open(name, ReadOnly)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	size, err := file.Size()
	if err != nil {
		return nil, err
	}
	if size > recordHeaderBytes+MaxRecordBytes {
		return nil, fmt.Errorf("%s: %w: %d bytes is too long", name, ErrDamaged, size)
	}
	record := make([]byte, size)
	if _, err := io.ReadFull(io.NewSectionReader(file, 0, size), record); err != nil {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	body, err := DecodeRecord(record, version)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	return body, nil
}
