package scheme

import (
	"errors"
)

// hubAuth is the [authenticator] of GitHub and Meta. Beside the signature that Perch
// checks, they send an older one with SHA-1, which some apps still check.
type hubAuth struct {
	*signatureAuth
	older *signatureAuth
}

var olderHubSignature = signature{
	header:   "header:X-Hub-Signature",
	prefix:   "sha1=",
	encoding: hexEncoding,
	parseKey: hmacSHA1,
	signs:    "{body}",
}

func newHubAuth(opts Options) (authenticator, error) {
	current, err := hmacOfBody("header:X-Hub-Signature-256", "sha256=", hexEncoding).newAuth(opts)
	if err != nil {
		return nil, err
	}
	older, err := olderHubSignature.newAuth(opts)
	return hubAuth{signatureAuth: current, older: older}, err
}

func (a hubAuth) sign(r *Request, s signing) error {
	return errors.Join(a.signatureAuth.sign(r, s), a.older.sign(r, s))
}
