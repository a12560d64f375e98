package e2e

import (
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/perch/perch/internal/testenv"
	"github.com/perch/perch/internal/testenv/rig"
)

// codeBlock is a fenced block of a page.
type codeBlock struct{ language, text string }

func codeBlocks(t *testing.T, page string) (blocks []codeBlock) {
	for _, match := range regexp.MustCompile("(?ms)^```(\\w*)\n(.*?)^```").FindAllStringSubmatch(readFile(t, page), -1) {
		blocks = append(blocks, codeBlock{language: match[1], text: match[2]})
	}
	return blocks
}

// fileName returns the name in a first line such as "# perch.yaml", or "".
func (b codeBlock) fileName() string {
	return strings.TrimPrefix(regexp.MustCompile(`^# \w+\.\w+`).FindString(b.text), "# ")
}

// firstKey returns the start of the first line of YAML that is not a comment, such as "sources" or "-".
func (b codeBlock) firstKey() string {
	return regexp.MustCompile(`(?m)^(\w+|-)`).FindString(b.text)
}

func pages() (paths []string) {
	for _, pattern := range []string{"*.md", "docs/*.md", "docs/*/*.md", "examples/*.md", "examples/*/*.md"} {
		found, _ := filepath.Glob(filepath.Join(testenv.Root(), pattern))
		paths = append(paths, found...)
	}
	return paths
}

func TestEveryYAMLExampleLoads(t *testing.T) {
	t.Parallel()
	count := 0
	for _, page := range pages() {
		for i, block := range codeBlocks(t, page) {
			if block.language != "yaml" {
				continue
			}
			count++
			t.Run(fmt.Sprint(filepath.Base(page), "/", i+1), func(t *testing.T) { loadExample(t, page, block) })
		}
	}
	equal(t, "some were found", count > 30, true)
}

// loadExample gives an example to the program that it is for.
func loadExample(t *testing.T, page string, block codeBlock) {
	p := rig.New(t)
	switch {
	case block.fileName() == "values.yaml":
		p.Write("values.yaml", block.text)
		renderChart(t, birdSource, "--values", filepath.Join(p.Dir, "values.yaml"))
	case block.firstKey() == "rule_files":
		p.Write("prometheus.yaml", block.text)
		output, err := exec.Command(testenv.Program(t, "promtool"), "check", "config", "--syntax-only", filepath.Join(p.Dir, "prometheus.yaml")).CombinedOutput()
		equal(t, string(output), err, nil)
	case block.firstKey() == "cases":
		// The cases are for the page's first config, or else for that of the reference.
		blocks := slices.Concat(codeBlocks(t, page), codeBlocks(t, "../../docs/config.md"))
		first := slices.IndexFunc(blocks, func(b codeBlock) bool { return b.firstKey() == "sources" })
		p.Write("perch.yaml", blocks[first].text)
		p.Write("cases.yaml", block.text)
		p.Run("test")
	default:
		for _, config := range completeConfig(block) {
			p.Write("perch.yaml", config)
			p.Run("check", "--no-secrets")
		}
	}
}

// completeConfig puts a fragment into a config that has the destinations and the earlier steps that examples name.
// It returns several configs for a fragment whose lines are alternatives.
func completeConfig(block codeBlock) (configs []string) {
	const destinations = birdSource + `
destinations:
  app: {http: {url: env:APP_URL}}
  api: {http: {url: env:API_URL}}
  db: {sql: {url: env:DATABASE_URL}}
`
	const handler = destinations + "handlers:\n  h:\n    on: '*'\n"
	const batch = handler + "    batch: {size: 9, wait: 1s}\n"
	const steps = `    steps:
      - {id: get, http: {to: app, method: GET}}
      - {id: log, http: {to: app, method: GET}}
      - {id: list, http: {to: app, method: GET, paginate: {items: "${{ page.json }}", next: link}}}
`
	indent := func(spaces int, text string) string {
		return regexp.MustCompile(`(?m)^(.)`).ReplaceAllString(text, strings.Repeat(" ", spaces)+"$1")
	}
	switch block.firstKey() {
	case "sources":
		return []string{block.text}
	case "vars", "destinations":
		return []string{birdSource + block.text}
	case "handlers":
		return []string{destinations + block.text}
	case "-":
		return []string{handler + steps + indent(6, block.text)}
	case "steps":
		return []string{batch + indent(4, block.text)}
	case "paginate", "multipart":
		return []string{handler + steps + "      - id: example\n        http:\n          to: app\n" + indent(10, block.text)}
	case "json":
		for line := range strings.Lines(block.text) {
			action := "http:\n          to: app\n"
			if strings.HasPrefix(line, "args") {
				action = "sql:\n          to: db\n          query: SELECT $1\n"
			}
			configs = append(configs, batch+"    steps:\n      - id: example\n        "+action+indent(10, line))
		}
		return configs
	default:
		return []string{handler + indent(4, block.text) + steps}
	}
}

func TestLinksInTheDocsLeadSomewhere(t *testing.T) {
	link := regexp.MustCompile(`\]\(([^):#]*)(?:#([^)]*))?\)`)
	for _, page := range pages() {
		for _, match := range link.FindAllStringSubmatch(readFile(t, page), -1) {
			target := page
			if match[1] != "" {
				target = filepath.Join(filepath.Dir(page), match[1])
			}
			if found, _ := filepath.Glob(target); len(found) == 0 {
				t.Errorf("%s links to %s, which does not exist", page, match[1])
			} else if match[2] != "" && !slices.Contains(anchorsOf(t, target), match[2]) {
				t.Errorf("%s links to %s#%s, which is no heading", page, match[1], match[2])
			}
		}
	}
}

// anchorsOf returns the anchors that GitHub gives to a page's headings.
func anchorsOf(t *testing.T, page string) (anchors []string) {
	for _, heading := range regexp.MustCompile(`(?m)^#+ (.*)`).FindAllStringSubmatch(readFile(t, page), -1) {
		words := regexp.MustCompile(`[^\w -]`).ReplaceAllString(strings.ToLower(heading[1]), "")
		anchors = append(anchors, strings.ReplaceAll(words, " ", "-"))
	}
	return anchors
}
