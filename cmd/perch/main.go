// Perch receives webhooks and handles each one durably, on Temporal.
package main

import (
	"github.com/perch/perch/cli"
	"github.com/perch/perch/embedded"
)

func main() {
	cli.Main(cli.Options{Embedded: embedded.Start})
}
