package sqlite

import (
	"bytes"
	"database/sql"
	"database/sql/driver"
	"fmt"

	"github.com/klauspost/compress/zstd"
)

const (
	// minCompressSize is the size of the smallest blob that is worth compressing.
	minCompressSize = 256
	// dictionaryID identifies the dictionary in each stored frame.
	dictionaryID = 1
)

// zstdMagic is the prefix of every Zstandard frame.
var zstdMagic = []byte{0x28, 0xb5, 0x2f, 0xfd}

// OpenCompressed is like [OpenShared], but it compresses large
// blobs with Zstandard when they are written, and decompresses them when they are
// read. SQL functions see only the compressed bytes.
//
// The dictionary is part of the file's format, and must never change. Unless addHints is
// nil, each statement is passed through it before it is prepared.
func OpenCompressed(path string, dictionary []byte, addHints func(query string) string, pragmas ...string) (*sql.DB, error) {
	encoder, err := zstd.NewWriter(nil,
		zstd.WithEncoderDictRaw(dictionaryID, dictionary),
		zstd.WithEncoderLevel(zstd.SpeedFastest),
		zstd.WithEncoderConcurrency(1),
		zstd.WithWindowSize(1<<20),
	)
	if err != nil {
		return nil, err
	}
	decoder, err := zstd.NewReader(nil,
		zstd.WithDecoderDictRaw(dictionaryID, dictionary),
		zstd.WithDecoderConcurrency(1),
	)
	if err != nil {
		return nil, err
	}
	return openPool(&sharedConn{connector: connector{
		path:       path,
		dsn:        durableDSN(path, pragmas),
		addHints:   addHints,
		compressor: &compressor{encoder: encoder, decoder: decoder},
	}}, maxSessions), nil
}

// compressor compresses and decompresses blobs. A nil *compressor leaves them unchanged.
type compressor struct {
	encoder *zstd.Encoder
	decoder *zstd.Decoder
}

// compressArgs compresses the large blobs among a statement's arguments, in
// place. It also compresses a small blob that starts with zstdMagic, which
// decompressRow would otherwise mistake for a compressed one.
func (c *compressor) compressArgs(args []driver.NamedValue) {
	if c == nil {
		return
	}
	for i, arg := range args {
		blob, isBlob := arg.Value.([]byte)
		if !isBlob {
			continue
		}
		if len(blob) >= minCompressSize || bytes.HasPrefix(blob, zstdMagic) {
			args[i].Value = c.encoder.EncodeAll(blob, nil)
		}
	}
}

// decompressRow decompresses the compressed blobs of a row, in place.
func (c *compressor) decompressRow(row []driver.Value) error {
	if c == nil {
		return nil
	}
	for i, value := range row {
		blob, isBlob := value.([]byte)
		if !isBlob || !bytes.HasPrefix(blob, zstdMagic) {
			continue
		}
		decompressed, err := c.decoder.DecodeAll(blob, nil)
		if err != nil {
			return fmt.Errorf("%w: a value cannot be decompressed: %w", ErrDamaged, err)
		}
		row[i] = decompressed
	}
	return nil
}
