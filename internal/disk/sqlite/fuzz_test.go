package sqlite

import (
	"encoding/binary"
	"os"
	"path/filepath"
	"slices"
	"testing"
)

// FuzzSalvage reads a database that has any bytes on its second page, and any log. The log's header is
// given its checksum, so that the frames are reached. Salvaging must not fail, or find more bytes than the files have.
func FuzzSalvage(f *testing.F) {
	oneRow := []byte{tableLeaf, 0, 0, 0, 1, 0, 0, 0, 0, 10, 4, 1, 2, 16, 'h', 'i'}
	f.Add(oneRow, uint32(PageSize), []byte{})
	f.Add(oneRow, uint32(8), []byte{0, 0, 0, 2, 0, 0, 0, 2, 1, 2, 3, 4, 5, 6, 7, 8})
	path := filepath.Join(f.TempDir(), "spool.db")
	f.Fuzz(func(t *testing.T, page []byte, logPageSize uint32, frames []byte) {
		database := make([]byte, 3*PageSize)
		copy(database[PageSize:], page)
		log := logWithValidHeader(logPageSize, frames)
		for name, content := range map[string][]byte{path: database, path + LogSuffix: log} {
			if err := os.WriteFile(name, content, 0o600); err != nil {
				t.Fatal(err)
			}
		}
		err := SalvageRows(path, func(row RawRow) error {
			if size := len(slices.Concat(row.Columns...)); size > len(database)+len(log) {
				t.Errorf("a row has %d bytes", size)
			}
			return nil
		})
		if err != nil {
			t.Error(err)
		}
	})
}

// logWithValidHeader returns a log that has the frames as they are.
func logWithValidHeader(pageSize uint32, frames []byte) []byte {
	header := make([]byte, 24)
	binary.BigEndian.PutUint32(header, logMagic)
	binary.BigEndian.PutUint32(header[8:], pageSize)
	sum := logChecksum{order: binary.LittleEndian}
	sum.add(header)
	header = binary.BigEndian.AppendUint32(header, sum.first)
	header = binary.BigEndian.AppendUint32(header, sum.second)
	return append(header, frames...)
}
