// Workflow is Perch with a Temporal workflow of its own. It links no Temporal
// server, so serve needs --temporal.
package main

import "github.com/perch/perch/cli"

func main() {
	cli.Main(cli.Options{
		Workflows:  map[string]any{"page": page},
		Activities: []any{ring},
	})
}
