package secretfile

import (
	"slices"
	"testing"
)

// FuzzParse reads any text as a secret file. Writing the file again must keep its secrets and its notes.
func FuzzParse(f *testing.F) {
	f.Add("whsec_a whsec_b # the old one\r\n\n#\n")
	f.Add(File{Secrets: []string{"whsec_a"}, Notes: []Note{{}}}.String())
	f.Fuzz(func(t *testing.T, content string) {
		if slices.Contains(Lines(content), "") {
			t.Error("a line gave an empty secret")
		}
		file, err := Parse(content)
		if err != nil {
			return
		}
		again, err := Parse(file.String())
		if err != nil || !slices.Equal(again.Secrets, file.Secrets) || len(again.Notes) != len(file.Notes) {
			t.Errorf("%q was read as %+v, %v", file.String(), again, err)
		}
	})
}
