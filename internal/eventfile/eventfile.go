// Package eventfile reads webhook bodies from a file of JSON or JSON Lines.
package eventfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/perch/perch/internal/text"
)

// maxSize is the size of a file, which is read whole before any of it is used.
const maxSize = 256 << 20

// Read returns the exact bytes of each JSON value in the file, without the
// space between them. The path "-" is standard input.
func Read(path string) ([][]byte, error) {
	source, err := text.ReadArgument(path, maxSize)
	if err != nil {
		return nil, err
	}
	return parse(path, source)
}

func parse(name, source string) (bodies [][]byte, err error) {
	decoder := json.NewDecoder(strings.NewReader(source))
	for {
		begins := len(source) - len(strings.TrimLeft(source[decoder.InputOffset():], " \t\r\n"))
		var body json.RawMessage
		switch err := decoder.Decode(&body); {
		case errors.Is(err, io.EOF) && len(bodies) == 0:
			return nil, fmt.Errorf("%s holds no event", name)
		case errors.Is(err, io.EOF):
			return bodies, nil
		case err != nil:
			return nil, fmt.Errorf("%s:%d: the event that begins here is not JSON: %w", name, strings.Count(source[:begins], "\n")+1, err)
		}
		bodies = append(bodies, body)
	}
}
