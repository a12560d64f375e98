package text

import (
	"fmt"
	"io"
	"os"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// NewReader reads text as UTF-8, or as what its byte order mark says.
func NewReader(r io.Reader) io.Reader {
	return transform.NewReader(r, unicode.BOMOverride(transform.Nop))
}

// ReadFile reads a text file of at most limit bytes. See [NewReader].
func ReadFile(path string, limit int64) (string, error) {
	f, err := os.Open(path)
	if err != nil {
		return "", err
	}
	defer f.Close()
	data, err := io.ReadAll(io.LimitReader(NewReader(f), limit+1))
	if int64(len(data)) > limit {
		return "", fmt.Errorf("%s is over the limit of %s", path, humanize.IBytes(uint64(limit)))
	}
	return string(data), err
}
