package e2e

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testenv"
)

// tutorialServers gives the port of each command that the reader leaves running in a terminal of its own.
var tutorialServers = map[string]int{"python3 app.py\n": 3000, "perch serve\n": 8080}

// followTutorial does what docs/tutorial.md says. A block whose first line is a comment with a file's name is
// saved as that file. A block of shell is run, and must print the block of text after it, if there is one.
func followTutorial(t *testing.T, m *machine) {
	testenv.Program(t, "python3")
	dir := "/tmp"
	var server *testenv.Process
	blocks := codeBlocks(t, "../../docs/tutorial.md")
	equal(t, "the tutorial has blocks", len(blocks) > 10, true)
	for i, block := range blocks {
		script := "cd " + dir + "\n" + block.text
		var want string
		if i+1 < len(blocks) && blocks[i+1].language == "text" {
			want = blocks[i+1].text
		}
		switch {
		case block.language == "text":
		case block.language != "sh":
			m.write(dir+"/"+block.fileName(), block.text)
			if server != nil {
				awaitOutput(t, server, "config reloaded")
			}
		case tutorialServers[block.text] != 0:
			started := m.start("cd "+dir+"; exec "+block.text, tutorialServers[block.text])
			if block.text == "perch serve\n" {
				server = started
				awaitOutput(t, server, "perch events list")
			}
		case strings.HasPrefix(block.text, "mkdir "):
			lines := strings.Split(strings.TrimSpace(m.run(script+"pwd")), "\n")
			dir = lines[len(lines)-1]
		case regexp.MustCompile(`^perch (events show|events list|failures)`).MatchString(block.text):
			// A reader is slower than Perch, but this test is not.
			testenv.Eventually(t, func() error {
				output, _ := m.command(script).CombinedOutput()
				return checkOutput(string(output), want)
			})
		default:
			equal(t, "the output of "+block.text, checkOutput(m.run(script), want), nil)
		}
	}
}

func awaitOutput(t *testing.T, p *testenv.Process, want string) {
	testenv.Eventually(t, func() error { return checkOutput(p.Output(), want) })
}

// checkOutput fails unless the output has the wanted words in their order. A "…" stands for any text.
func checkOutput(output, want string) error {
	rest := strings.Join(strings.Fields(output), " ")
	for part := range strings.SplitSeq(strings.Join(strings.Fields(want), " "), "…") {
		var found bool
		if _, rest, found = strings.Cut(rest, strings.TrimSpace(part)); !found {
			return fmt.Errorf("%q is missing from:\n%s", part, output)
		}
	}
	return nil
}
