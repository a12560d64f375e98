package secretfile

import (
	"reflect"
	"strings"
	"testing"
	"time"

	"pgregory.net/rapid"

	_ "github.com/perch/perch/internal/testenv/seeded"
)

func TestAFileSurvivesWritingAndAnEditor(t *testing.T) {
	word := rapid.StringMatching(`[a-z0-9_+/=]{1,9}`)
	rapid.Check(t, func(t *rapid.T) {
		f := File{Secrets: rapid.SliceOfN(word, 1, 3).Draw(t, "secrets"), comments: []string{"# ours"}, Notes: []Note{
			{Endpoint: word.Draw(t, "endpoint"), Secret: "0f3a9c21", Until: time.Unix(rapid.Int64Range(0, 1<<33).Draw(t, "until"), 0).UTC()},
			{Pending: word.Draw(t, "key")},
		}}
		saved := strings.ReplaceAll(f.String(), "\n", rapid.SampledFrom([]string{"\n", "\r\n", " \n\n\t"}).Draw(t, "line end"))
		if got, err := Parse(saved); err != nil || !reflect.DeepEqual(got, f) {
			t.Fatalf("%q gave %+v, %v", saved, got, err)
		}
	})
}

func TestNotesThatCannotBeTrustedAreRefused(t *testing.T) {
	for content, want := range map[string]string{"# perch/2 x=y": "a newer Perch", "# perch/1 until=tomorrow": "must be a time"} {
		if _, err := Parse(content); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v", content, err)
		}
	}
}
