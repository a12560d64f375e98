// Package seeded fixes the seed of property tests, so that a run can be
// repeated. Pass -rapid.seed=N to go test for another.
package seeded

import (
	"flag"

	_ "pgregory.net/rapid" // defines the flag
)

func init() {
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
