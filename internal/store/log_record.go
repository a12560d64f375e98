package store

import (
	"bytes"
	"fmt"
	"slices"
	"sync"

	"github.com/klauspost/compress/zstd"

	"github.com/perch/perch/event"
)

// This file has the stored form of the log's events and attempts.

var (
	// Neither function can fail with these options.
	compressor = sync.OnceValue(func() *zstd.Encoder {
		encoder, _ := zstd.NewWriter(nil, zstd.WithEncoderLevel(zstd.SpeedFastest), zstd.WithEncoderConcurrency(1), zstd.WithWindowSize(64<<10))
		return encoder
	})
	decompressor = sync.OnceValue(func() *zstd.Decoder {
		decoder, _ := zstd.NewReader(nil)
		return decoder
	})
)

// seal compresses a record, and encrypts it if there is a key.
func (l *Log) seal(record []byte) []byte {
	return l.store.keys.Encrypt(compressor().EncodeAll(record, nil))
}

// unseal reverses [Log.seal].
func (l *Log) unseal(stored []byte) ([]byte, error) {
	compressed, err := l.store.keys.Decrypt(stored)
	if err != nil {
		return nil, err
	}
	record, err := decompressor().DecodeAll(compressed, nil)
	if err != nil {
		return nil, fmt.Errorf("a row of the event log is damaged: %w", err)
	}
	return record, nil
}

// encodeEvent returns three lines: the event as JSON, the digest of a body that is stored apart, and the body.
func encodeEvent(added NewEvent) []byte {
	ev := added.Event
	if added.BodyDigest != "" {
		ev.Body = nil
	}
	// The first three have columns of their own.
	ev.Source = ""
	ev.Type = ""
	ev.Resource = ""
	ev.Fingerprints = nil
	header, _ := ev.MarshalJSON() // An event that Temporal has taken can be encoded.
	return slices.Concat(header, []byte("\n"+added.BodyDigest+"\n"), ev.Body)
}

// openRecord reverses [encodeEvent] and [Log.seal].
func (l *Log) openRecord(stored []byte) (ev event.Event, bodyDigest string, err error) {
	record, err := l.unseal(stored)
	if err != nil {
		return ev, "", err
	}
	header, rest, _ := bytes.Cut(record, []byte("\n"))
	digest, body, _ := bytes.Cut(rest, []byte("\n"))
	err = ev.UnmarshalJSON(header)
	ev.Body = body
	return ev, string(digest), err
}
