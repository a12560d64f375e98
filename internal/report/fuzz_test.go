package report

import (
	"slices"
	"testing"
)

// FuzzBlock reads any bytes as a block. If they are one, its rows must survive being written again.
func FuzzBlock(f *testing.F) {
	f.Add([]byte(NewBlock([]Row{{ID: 1, Outcome: outcomes[0], Domain: "example.com"}, {ID: 2, Outcome: outcomes[1]}})))
	rowsOf := func(block Block) (rows []Row, err error) {
		err = block.Each(func(row *Row) { rows = append(rows, *row) })
		slices.Reverse(rows)
		return rows, err
	}
	f.Fuzz(func(t *testing.T, stored []byte) {
		rows, err := rowsOf(stored)
		if err != nil {
			return
		}
		if again, err := rowsOf(NewBlock(rows)); err != nil || !slices.Equal(again, rows) {
			t.Errorf("%+v was read as %+v, %v", rows, again, err)
		}
	})
}
