package encryption

import (
	"bytes"
	"testing"
)

// FuzzDecrypt reads any bytes as stored data. Bytes that claim to be encrypted must be refused
// under a key that did not write them. As plaintext, the same bytes must come back unchanged.
func FuzzDecrypt(f *testing.F) {
	keys := newKeys(f, "a")
	f.Add([]byte(escapedPrefix + magic))
	f.Add(append([]byte(encryptedPrefix+keys.CurrentFingerprint()), make([]byte, 50)...))
	f.Fuzz(func(t *testing.T, data []byte) {
		if forged, err := keys.Decrypt(data); err == nil && bytes.HasPrefix(data, []byte(encryptedPrefix)) {
			t.Errorf("forged data was read as %q", forged)
		}
		for _, writer := range []*Keys{nil, keys} {
			stored := writer.Encrypt(bytes.Clone(data))
			if read, err := keys.DecryptInPlace(stored); err != nil || !bytes.Equal(read, data) {
				t.Errorf("data written with the key %s was read as %q, %v", writer.CurrentFingerprint(), read, err)
			}
		}
	})
}
