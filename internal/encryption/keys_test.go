package encryption

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/perch/perch/internal/testenv/seeded"
)

// newKeys makes a key set. Each name is None, or one letter that is repeated to make a key.
func newKeys(t testing.TB, names ...string) *Keys {
	t.Helper()
	for i, name := range names {
		if name != None {
			names[i] = base64.StdEncoding.EncodeToString([]byte(strings.Repeat(name, 32)))
		}
	}
	keys, err := New(names...)
	if err != nil {
		t.Fatal(err)
	}
	return keys
}

func TestDataFromAnyEarlierKeyCanBeRead(t *testing.T) {
	writers := []*Keys{nil, newKeys(t, None, "a"), newKeys(t, "a"), newKeys(t, "b", "a")}
	reader := newKeys(t, "c", "b", "a")
	prefixes := []string{"", magic, escapedPrefix, encryptedPrefix + reader.CurrentFingerprint()}
	rapid.Check(t, func(t *rapid.T) {
		prefix := rapid.SampledFrom(prefixes).Draw(t, "prefix")
		plaintext := append([]byte(prefix), rapid.SliceOf(rapid.Byte()).Draw(t, "rest")...)
		for _, writer := range writers {
			decrypted, err := reader.Decrypt(writer.Encrypt(plaintext))
			if err != nil || !bytes.Equal(decrypted, plaintext) {
				t.Fatalf("data encrypted with %s decrypts to %q, %v", writer.CurrentFingerprint(), decrypted, err)
			}
			if !slices.Contains(reader.BlindIndexes(string(plaintext)), writer.BlindIndex(string(plaintext))) {
				t.Fatalf("a value indexed with %s is not found", writer.CurrentFingerprint())
			}
		}
	})
}

func TestDecryptFailsForAChangedByteOrAnotherKey(t *testing.T) {
	keys := newKeys(t, "a")
	stored := keys.Encrypt([]byte("ana@example.com"))
	for _, other := range []*Keys{nil, newKeys(t, "b")} {
		_, err := other.Decrypt(stored)
		if !IsMissingKey(err) || !strings.Contains(err.Error(), keys.CurrentFingerprint()) {
			t.Errorf("the error does not name the missing key: %v", err)
		}
	}
	for i := len(magic); i < len(stored); i++ {
		changed := bytes.Clone(stored)
		changed[i] ^= 2
		if _, err := keys.Decrypt(changed); err == nil {
			t.Errorf("the data decrypts with byte %d changed", i)
		}
	}
}

// If this test fails, existing installations can no longer read or search their data.
func TestStoredFormatDoesNotChange(t *testing.T) {
	const value = "ana@example.com"
	keys := newKeys(t, "a")
	if got := keys.CurrentFingerprint(); got != "3891e4be" {
		t.Errorf("the fingerprint is %s", got)
	}
	if got := keys.BlindIndex(value); got != "hmac:_hl_PItmtfqQj1ytubck" {
		t.Errorf("the blind index is %s", got)
	}
	stored, _ := base64.StdEncoding.DecodeString(
		"AHBlcmNoATM4OTFlNGJlj8P+mQaQ7QiyBiKDAs/Y2BL7TtZ26yudLGO4R9zulzaWeHcBjI8/fSmXzkifS6si0hc872oWeg==")
	if got, err := keys.Decrypt(stored); err != nil || string(got) != value {
		t.Errorf("Decrypt() = %q, %v", got, err)
	}
}
