package main

import (
	"testing"

	"github.com/perch/perch/perchtest"
)

func TestCases(t *testing.T) {
	perchtest.Run(t, "cases.yaml", perchtest.Options{Funcs: funcs})
}
