// Dist builds Perch's archives, packages and container image. It is a module of its own,
// so that its libraries are not among Perch's dependencies. "make dist" runs it.
package main

import (
	"flag"
	"fmt"
	"log"
	"os"
	"path/filepath"
	"runtime"
	"strings"
)

var (
	root      = flag.String("root", "../..", "the `folder` of Perch's source")
	out       = flag.String("out", "../../dist", "the `folder` for the results")
	platforms = flag.String("platforms", "", "the `systems` to build for besides this machine, as in \"linux/arm64 windows/amd64\"")
	images    = flag.Bool("images", false, "also build a container image for each Linux platform")
	prebuilt  = flag.String("binary", "", "package this `file` for this machine, instead of compiling one")
)

// platform is an operating system and an architecture, by Go's names for them.
type platform struct{ os, arch string }

var thisMachine = platform{runtime.GOOS, runtime.GOARCH}

func main() {
	log.SetFlags(0)
	flag.Parse()
	if err := run(); err != nil {
		log.Fatal(err)
	}
}

func run() error {
	others, err := parsePlatforms(*platforms)
	if err != nil {
		return err
	}
	work, err := os.MkdirTemp("", "perch-dist-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := emptyOut(); err != nil {
		return err
	}

	// This machine comes first, because its binary writes the completions and the manual for all.
	var native string
	for _, target := range append([]platform{thisMachine}, others...) {
		r, err := build(target, filepath.Join(work, target.os+"_"+target.arch))
		if err != nil {
			return err
		}
		if target == thisMachine {
			native = r.binary()
		}
		if err := r.addFiles(native); err != nil {
			return err
		}
		if err := r.pack(); err != nil {
			return err
		}
	}
	return writeChecksums()
}

// parsePlatforms reads a list such as "linux/arm64 darwin/arm64", and leaves out this machine.
func parsePlatforms(list string) (others []platform, err error) {
	for _, written := range strings.Fields(list) {
		system, arch, ok := strings.Cut(written, "/")
		if !ok {
			return nil, fmt.Errorf("%q is not a platform such as linux/arm64", written)
		}
		if target := (platform{system, arch}); target != thisMachine {
			others = append(others, target)
		}
	}
	return others, nil
}

// pack writes every kind of file that the release's platform has.
func (r release) pack() error {
	if r.os == "windows" {
		return writeResult(r.name()+".zip", r.writeZip)
	}
	if err := writeResult(r.name()+".tar.gz", r.writeTarGz); err != nil {
		return err
	}
	if r.os != "linux" {
		return nil
	}
	if err := writeResult(r.name()+".deb", r.packager("deb")); err != nil {
		return err
	}
	if err := writeResult(r.name()+".rpm", r.packager("rpm")); err != nil {
		return err
	}
	if !*images {
		return nil
	}
	return writeResult(r.name()+".image.tar", r.writeImage)
}
