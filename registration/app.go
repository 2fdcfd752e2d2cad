package registration

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/golang-jwt/jwt/v5"
	"github.com/google/go-github/v62/github"

	"github.com/runner-init/runner-init/internal/secret"
)

const (
	// GitHub takes a JWT that ends within 10 minutes. These leave room for small clock errors.
	jwtBackdate = time.Minute
	jwtLife     = 8 * time.Minute
	// notableSkew is more than the rounding and the travel time of a Date header.
	notableSkew = 10 * time.Second
	// renewalMargin keeps a token from expiring in the middle of an attempt.
	renewalMargin = 2 * time.Minute
)

// appSession is what has been learnt and minted with an App's key.
type appSession struct {
	installationID int64
	token          string
	expires        time.Time // By the server's clock.
}

func (c *client) installationToken(ctx context.Context) (string, error) {
	if c.app.token != "" && c.serverTime().Add(renewalMargin).Before(c.app.expires) {
		return c.app.token, nil
	}
	id, err := c.installationID(ctx)
	if err != nil {
		return "", err
	}
	r := request{method: http.MethodPost, path: fmt.Sprintf("app/installations/%d/access_tokens", id), role: roleApp}
	minted, err := callAsApp[github.InstallationToken](ctx, c, r)
	if detail(err).Status == http.StatusNotFound && c.app.installationID != 0 && !c.app.expires.IsZero() {
		c.app = appSession{} // The App was installed anew since the look-up.
		return c.installationToken(ctx)
	} else if err != nil {
		return "", err
	}
	if secret.CheckToken(minted.GetToken()) != nil {
		return "", incomplete(r, "token")
	}
	c.app.token, c.app.expires = minted.GetToken(), minted.GetExpiresAt().Time
	return c.app.token, nil
}

func (c *client) installationID(ctx context.Context) (int64, error) {
	if id := cmp.Or(c.credentials.installation.ID, c.app.installationID); id != 0 {
		return id, nil
	}
	var err error
	for _, path := range c.installationPaths() {
		r := request{method: http.MethodGet, path: path, role: roleApp}
		var found github.Installation
		switch found, err = callAsApp[github.Installation](ctx, c, r); {
		case detail(err).Status == http.StatusNotFound:
			continue
		case err != nil:
			return 0, err
		case found.GetID() == 0:
			return 0, incomplete(r, "installation")
		}
		c.app.installationID = found.GetID()
		return found.GetID(), nil
	}
	return 0, err
}

func (c *client) installationPaths() []string {
	target, account := c.classifier.target, c.credentials.installation.Account
	if account == "" || strings.EqualFold(account, target.owner) {
		return []string{target.apiPath("/installation")}
	}
	account = url.PathEscape(account)
	return []string{"orgs/" + account + "/installation", "users/" + account + "/installation"}
}

// callAsApp signs a request with the App's key. After a 401 it signs again, if
// the answer showed that our clock is off or the key has been rotated.
func callAsApp[T any](ctx context.Context, c *client, r request) (body T, err error) {
	var usedKey string
	var usedSkew time.Duration
	for try := range 2 {
		key, keyErr := c.credentials.ask(ctx)
		if keyErr != nil {
			return body, keyErr
		}
		if try > 0 && key == usedKey && (c.skew-usedSkew).Abs() < notableSkew {
			break
		}
		usedKey, usedSkew = key, c.skew
		token, signErr := c.sign(key)
		if signErr != nil {
			return body, signErr
		}
		var got reply[T]
		if got, err = send[T](ctx, c, "Bearer", token, r); detail(err).Status != http.StatusUnauthorized {
			return got.body, err
		}
	}
	return body, err
}

func (c *client) sign(pem string) (string, error) {
	key, err := secret.ParseKey(pem)
	if err != nil {
		return "", c.credentials.malformed(err)
	}
	if c.skew.Abs() >= notableSkew {
		c.log.Warn("this node's clock is off, so the App signs by GitHub's", "skew", (-c.skew).Round(time.Second).String())
	}
	now := c.serverTime()
	token, err := jwt.NewWithClaims(jwt.SigningMethodRS256, jwt.RegisteredClaims{
		Issuer:    c.credentials.appID,
		IssuedAt:  jwt.NewNumericDate(now.Add(-jwtBackdate)),
		ExpiresAt: jwt.NewNumericDate(now.Add(jwtLife)),
	}).SignedString(key)
	if err != nil {
		return "", c.credentials.malformed(fmt.Errorf("cannot sign: %w", err))
	}
	return token, nil
}
