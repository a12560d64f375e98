package bird

import (
	"cmp"
	"crypto/rand"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"runtime"
	"slices"

	"github.com/gofrs/flock"

	"github.com/perch/perch/internal/secretfile"
	"github.com/perch/perch/scheme"
)

// noEndpointYet is the endpoint id in the note of a request that creates an endpoint.
const noEndpointYet = ""

// Keyring is the file in which a source's new signing secrets are saved.
//
// Bird shows a secret only once. So the idempotency key of a request for a secret
// is written to the file before the request is sent. If the response is lost, the
// next command finds that pending key and sends it again, and Bird repeats the
// response.
type Keyring struct {
	source Source
	path   string
	file   secretfile.File
	lock   *flock.Flock
}

// OpenKeyring locks and reads the source's secret file, which need not exist yet.
// For a source that reads no file, it uses <source>.new-secret in the working
// folder. It fails if another command has the lock. The caller must call Close.
func OpenKeyring(source Source) (*Keyring, error) {
	path := cmp.Or(source.SecretFile, source.Name+".new-secret")
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	// The lock is on the folder, because every write replaces the file.
	lock := flock.New(dir, flock.SetFlag(os.O_RDONLY))
	if runtime.GOOS == "windows" {
		lock = flock.New(path + ".lock") // Windows locks only files.
	}
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		return nil, fmt.Errorf("another perch command is changing %s", path)
	}
	keys := &Keyring{source: source, path: path, lock: lock}
	keys.file, err = secretfile.Read(path)
	if err != nil {
		keys.Close()
		return nil, err
	}
	return keys, nil
}

// Close releases the lock. Every change has already been saved.
func (k *Keyring) Close() {
	_ = k.lock.Unlock() // If this fails, the lock is released when the command exits.
}

// Path returns the path of the file.
func (k *Keyring) Path() string { return k.path }

// NewestFingerprint returns the fingerprint of the endpoint's newest secret. It
// returns "" if no secret of that endpoint has been saved in this file.
func (k *Keyring) NewestFingerprint(endpointID string) string {
	for _, note := range slices.Backward(k.file.Notes) {
		if isCurrentSecret(note, endpointID) {
			return note.Secret
		}
	}
	return ""
}

// isCurrentSecret reports whether a note describes a secret of the endpoint that
// has no retirement time.
func isCurrentSecret(note secretfile.Note, endpointID string) bool {
	return note.Endpoint == endpointID && note.Secret != "" && note.Until.IsZero()
}

// pendingIndex returns the index of the note of the endpoint's pending request, or -1.
func (k *Keyring) pendingIndex(endpointID string) int {
	return slices.IndexFunc(k.file.Notes, func(note secretfile.Note) bool {
		return note.Endpoint == endpointID && note.Pending != ""
	})
}

// isPending reports whether a secret was requested for the endpoint and not saved.
func (k *Keyring) isPending(endpointID string) bool { return k.pendingIndex(endpointID) >= 0 }

// beginRequest returns the idempotency key for a request for a secret. It is the
// pending key if there is one. Otherwise a new key is written to the file, which
// also proves that the secret can be saved. The caller must then call save or
// requestFailed.
func (k *Keyring) beginRequest(endpointID string) (string, error) {
	if i := k.pendingIndex(endpointID); i >= 0 {
		return k.file.Notes[i].Pending, nil
	}
	idempotencyKey := rand.Text()
	k.file.Notes = append(k.file.Notes, secretfile.Note{Endpoint: endpointID, Pending: idempotencyKey})
	if err := k.file.Write(k.path); err != nil {
		return "", fmt.Errorf("%w; Bird was not asked for a secret", err)
	}
	return idempotencyKey, nil
}

// requestFailed returns the error to report for a failed request for a secret. It
// keeps the pending key for the next command, unless Bird would only repeat the
// same refusal for that key.
func (k *Keyring) requestFailed(endpointID string, requestErr error) error {
	if !isStoredRefusal(requestErr) {
		return fmt.Errorf("%w\nNo secret is lost: run this command again, and it continues where it stopped", requestErr)
	}
	i := k.pendingIndex(endpointID)
	k.file.Notes = slices.Delete(k.file.Notes, i, i+1)
	writeErr := k.file.Write(k.path)
	return errors.Join(requestErr, writeErr)
}

// isStoredRefusal reports whether err is a refusal that Bird has stored as the
// response to the request's idempotency key.
func isStoredRefusal(err error) bool {
	apiErr, ok := errors.AsType[*Error](err)
	if !ok || apiErr.Code == "" || apiErr.Code == CodeInFlight {
		return false
	}
	switch apiErr.Status {
	case http.StatusUnauthorized, http.StatusForbidden, http.StatusTooManyRequests:
		return false
	default:
		return apiErr.Status < http.StatusInternalServerError
	}
}

// save writes a secret to the file, clears every pending request, and returns the
// secret's fingerprint.
func (k *Keyring) save(endpointID, secret string) (string, error) {
	if !slices.Contains(k.file.Secrets, secret) {
		k.file.Secrets = slices.Insert(k.file.Secrets, k.insertionIndex(endpointID), secret)
	}
	fingerprint := scheme.Fingerprint(secret)
	k.file.Notes = slices.DeleteFunc(k.file.Notes, func(note secretfile.Note) bool { return note.Pending != "" })
	k.file.Notes = append(k.file.Notes, secretfile.Note{Endpoint: endpointID, Secret: fingerprint})
	if err := k.file.Write(k.path); err != nil {
		return "", fmt.Errorf("%w\nFix that and run this command again within %.0f hours, while Bird still repeats the secret",
			err, IdempotencyTTL.Hours())
	}
	return fingerprint, nil
}

// insertionIndex returns where a new secret goes in the file. The order matters,
// because Perch signs with the first secret that has not retired. A new secret
// goes after the endpoint's earlier secrets, or first if there are none.
//
// In a file that the source does not read, it goes last, because the instructions
// that the user is given copy the last secret.
func (k *Keyring) insertionIndex(endpointID string) int {
	if k.source.SecretFile == "" {
		return len(k.file.Secrets)
	}
	for i, secret := range slices.Backward(k.file.Secrets) {
		fingerprint := scheme.Fingerprint(secret)
		ofEndpoint := slices.ContainsFunc(k.file.Notes, func(note secretfile.Note) bool {
			return note.Endpoint == endpointID && note.Secret == fingerprint
		})
		if ofEndpoint {
			return i + 1
		}
	}
	return 0
}

// recordEndpoint makes this the endpoint that the source's commands and watchdog
// use by default, which is the one in the file's last note. It does nothing if the
// source does not read the file.
func (k *Keyring) recordEndpoint(endpointID string) error {
	notes := k.file.Notes
	alreadyLast := len(notes) > 0 && notes[len(notes)-1].Endpoint == endpointID
	if k.source.SecretFile == "" || alreadyLast {
		return nil
	}
	k.file.Notes = append(k.file.Notes, secretfile.Note{Endpoint: endpointID})
	return k.file.Write(k.path)
}
