package main

import (
	"debug/buildinfo"
	"fmt"
	"io/fs"
	"log"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

// release is the folder of files for one platform, which all of its archives and packages are made from.
type release struct {
	platform
	dir string
	// version is the one that the binary reports, without its "v". Go derives it from the git tag or the commit.
	version string
}

func (r release) name() string { return fmt.Sprintf("perch_%s_%s_%s", r.version, r.os, r.arch) }

func (r release) binary() string {
	if r.os == "windows" {
		return filepath.Join(r.dir, "perch.exe")
	}
	return filepath.Join(r.dir, "perch")
}

// build compiles a static, stripped binary into a new folder.
func build(target platform, dir string) (release, error) {
	r := release{platform: target, dir: dir, version: "0.0.0-devel"}
	if err := r.compile(); err != nil {
		return r, err
	}
	info, err := buildinfo.ReadFile(r.binary())
	if err != nil {
		return r, err
	}
	if version, isKnown := strings.CutPrefix(info.Main.Version, "v"); isKnown {
		r.version = version
	}
	return r, nil
}

func (r release) compile() error {
	if *prebuilt != "" && r.platform == thisMachine {
		return copyFile(*prebuilt, r.binary())
	}
	log.Printf("compiling for %s/%s, which takes several minutes the first time", r.os, r.arch)
	_, err := r.runGo("build", "-buildvcs=auto", "-trimpath", "-ldflags=-s -w", "-o", r.binary(), "./cmd/perch")
	return err
}

// runGo runs the go command in Perch's source, for the release's platform.
func (r release) runGo(args ...string) ([]byte, error) {
	cmd := exec.Command("go", args...)
	cmd.Dir = *root
	cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+r.os, "GOARCH="+r.arch)
	return output(cmd)
}

// addFiles puts everything else beside the binary. It runs native, which is a perch for this machine.
func (r release) addFiles(native string) error {
	for _, source := range []string{"LICENSE", "deploy/perch.service"} {
		if err := copyFile(filepath.Join(*root, source), filepath.Join(r.dir, filepath.Base(source))); err != nil {
			return err
		}
	}
	if err := r.addDocs(); err != nil {
		return err
	}
	if err := r.addCompletions(native); err != nil {
		return err
	}
	if _, err := output(exec.Command(native, "man", filepath.Join(r.dir, "man"))); err != nil {
		return err
	}
	if err := r.addStarter(native); err != nil {
		return err
	}
	return r.addLicences()
}

// docPatterns match the docs, and the files that they tell a reader to use. They name
// each kind of file, so that no secret or data folder in a used checkout is packed.
var docPatterns = []string{
	"*.md", "docs/*.md", "docs/*.png", "docs/guides/*.md",
	"examples/*.md", "examples/*/*.md", "examples/*/*.yaml", "examples/*/*.sql", "examples/*/*.go",
	"deploy/*.yaml", "deploy/*.json", "deploy/helm/perch/*.yaml", "deploy/helm/perch/*.json", "deploy/helm/perch/templates/*",
	"test/e2e/testdata/tsworker/*.ts",
}

// addDocs keeps each file's path, so that the links between them work.
func (r release) addDocs() error {
	for _, pattern := range docPatterns {
		names, _ := fs.Glob(os.DirFS(*root), pattern) // The patterns are valid.
		for _, name := range names {
			if err := copyFile(filepath.Join(*root, name), filepath.Join(r.dir, name)); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r release) addCompletions(native string) error {
	for shell, name := range map[string]string{"bash": "perch.bash", "zsh": "_perch", "fish": "perch.fish", "powershell": "perch.ps1"} {
		script, err := output(exec.Command(native, "completion", shell))
		if err != nil {
			return err
		}
		if err := writeFile(filepath.Join(r.dir, "completions", name), script, 0o644); err != nil {
			return err
		}
	}
	return nil
}

// addStarter adds the files of "perch init", except for the secret, which no two machines may share.
func (r release) addStarter(native string) error {
	dir := filepath.Join(r.dir, "starter")
	if _, err := output(exec.Command(native, "init", dir)); err != nil {
		return err
	}
	return os.Remove(filepath.Join(dir, "bird.secret"))
}

// output runs a command, and returns what it prints. Its errors go to the terminal.
func output(cmd *exec.Cmd) ([]byte, error) {
	cmd.Stderr = os.Stderr
	printed, err := cmd.Output()
	if err != nil {
		return nil, fmt.Errorf("%s: %w", cmd, err)
	}
	return printed, nil
}

func copyFile(from, to string) error {
	info, err := os.Stat(from)
	if err != nil {
		return err
	}
	content, err := os.ReadFile(from)
	if err != nil {
		return err
	}
	return writeFile(to, content, info.Mode())
}

func writeFile(path string, content []byte, mode os.FileMode) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return err
	}
	return os.WriteFile(path, content, mode)
}
