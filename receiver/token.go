package receiver

import (
	"context"
	"net/http"
	"time"

	lru "github.com/hashicorp/golang-lru/v2"

	"github.com/perch/perch/scheme"
)

const (
	// tokensInMemory is how many tokens a receiver remembers by itself.
	tokensInMemory = 100_000
	claimTimeout   = time.Second
)

// Claims remembers, across processes and restarts, who first asked for a value.
// activities.Store is one.
type Claims interface {
	// Claim returns the claimant that holds the value within the scope.
	Claim(ctx context.Context, scope, value, claimant string) (holder string, err error)
}

var errTokenReused = &scheme.Refusal{
	Status: http.StatusUnauthorized, Reason: "token_reused", Message: "invalid signature",
	Cause: "the signature first came with another event: someone who saw that request is using it again",
}

// tokens ties each [scheme.Token] to the first event that came with it.
type tokens struct {
	recent *lru.Cache[string, string]
	shared Claims
}

func newTokens(shared Claims) tokens {
	recent, _ := lru.New[string, string](tokensInMemory) // the size is valid
	return tokens{recent, shared}
}

// claim knows no sources, since several may share a key. It goes by memory alone
// while the store is down, rather than turn a sender away.
func (t tokens) claim(ctx context.Context, token scheme.Token) bool {
	if holder, seen, _ := t.recent.PeekOrAdd(token.Value, token.For); seen && holder != token.For {
		return false
	}
	if t.shared == nil {
		return true
	}
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	holder, err := t.shared.Claim(ctx, "(token)", token.Value, token.For)
	if err == nil {
		t.recent.Add(token.Value, holder)
	}
	return err != nil || holder == token.For
}
