package registration

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"time"

	"github.com/runner-init/runner-init/internal/homefs"
)

const (
	// limitFile keeps a rate limit's end for the next container.
	limitFile = homefs.Private + "/rate-limit"
	// maxSavedLimit is a little over GitHub's longest window. A job can write the file, so more is ignored.
	maxSavedLimit = 65 * time.Minute
)

// savedLimit is the content of [limitFile].
type savedLimit struct {
	Until time.Time `json:"until"`
	// Credentials is a digest of the secret and the server, since others have a limit of their own.
	Credentials string `json:"credentials"`
}

// saveLimit notes a rate limit that has begun. Without the note the next
// container only calls once more, so errors are dropped.
func (r *Registrar) saveLimit(ctx context.Context) {
	if until := r.client.LimitEnd(); time.Now().Before(until) {
		data, _ := json.Marshal(savedLimit{Until: until, Credentials: r.credentialsDigest(ctx)})
		_ = r.home.Dir.WriteFile(limitFile, data, 0o600)
	}
}

// restoreLimit keeps to a rate limit that an earlier container has met.
func (r *Registrar) restoreLimit(ctx context.Context) {
	data, err := r.home.Dir.ReadFile(limitFile)
	if err != nil {
		return
	}
	var saved savedLimit
	_ = json.Unmarshal(data, &saved) // A damaged file names no time.
	if wait := time.Until(saved.Until); wait > 0 && wait < maxSavedLimit && saved.Credentials == r.credentialsDigest(ctx) {
		r.client.KeepLimit(saved.Until)
	} else {
		_ = r.home.Dir.Remove(limitFile)
	}
}

func (r *Registrar) credentialsDigest(ctx context.Context) string {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second) // A stop is when it matters.
	defer cancel()
	secret, _ := r.config.Credentials.secret.Value(ctx)
	sum := sha256.Sum256([]byte(r.client.Host() + " " + secret))
	return fmt.Sprintf("%x", sum[:8])
}
