package sim

import (
	"crypto/rand"
	"crypto/rsa"
	"crypto/x509"
	"encoding/pem"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/golang-jwt/jwt/v5"
)

// App is a GitHub App with one installation.
type App struct {
	ID             int64
	ClientID       string
	InstallationID int64
	Key            *rsa.PrivateKey
	InstalledOn    []Scope
	Access         Access
	Suspended      bool
}

// sharedKey serves as every App's and runner's key, since making one takes a good part of a second.
var sharedKey = sync.OnceValue(func() *rsa.PrivateKey {
	key, err := rsa.GenerateKey(rand.Reader, 2048)
	if err != nil {
		panic(err)
	}
	return key
})

// NewApp returns an App that is installed on [Repo], [Org] and [Enterprise], for [GitHub.AddApp].
func NewApp() App {
	return App{
		ID: 12, ClientID: "Iv23liSimulatedApp12", InstallationID: 345,
		Key: sharedKey(), InstalledOn: []Scope{Repo, Org, Enterprise},
	}
}

// PEM returns the App's key as GitHub hands it out, in PKCS #1.
func (a App) PEM() string {
	return string(pem.EncodeToMemory(&pem.Block{Type: "RSA PRIVATE KEY", Bytes: x509.MarshalPKCS1PrivateKey(a.Key)}))
}

// AddApp makes an App known.
func (g *GitHub) AddApp(app App) {
	defer g.change()()
	g.apps = append(g.apps, app)
}

// appClaims leaves validation to asApp, which must word each fault as GitHub does.
type appClaims struct {
	jwt.RegisteredClaims
	Issuer any `json:"iss"` // GitHub takes a number or a string
}

// asApp checks the JWT of a call.
func (g *GitHub) asApp(handle func(*request, App) answer) handler {
	return func(r *request) answer {
		var (
			claims appClaims
			app    App
		)
		_, err := jwt.ParseWithClaims(r.call.Credential, &claims, func(*jwt.Token) (any, error) {
			for _, app = range g.apps {
				if issuer := fmt.Sprint(claims.Issuer); issuer == app.ClientID || issuer == strconv.FormatInt(app.ID, 10) {
					return app.Key.Public(), nil
				}
			}
			return nil, jwt.ErrTokenInvalidIssuer
		}, jwt.WithValidMethods([]string{"RS256"}), jwt.WithoutClaimsValidation(), jwt.WithJSONNumber())

		var refusal string
		switch now := g.now(); {
		case err != nil:
			refusal = "A JSON web token could not be decoded"
		case claims.ExpiresAt == nil || !claims.ExpiresAt.After(now):
			refusal = "'Expiration time' claim ('exp') must be a numeric value representing the future time at which the assertion expires"
		case claims.ExpiresAt.After(now.Add(10 * time.Minute)):
			refusal = "'Expiration time' claim ('exp') is too far in the future"
		case claims.IssuedAt == nil || claims.IssuedAt.After(now):
			refusal = "'Issued at' claim ('iat') must be an Integer representing the time that the assertion was issued"
		default:
			return handle(r, app)
		}
		return failure(http.StatusUnauthorized, refusal)
	}
}

func (g *GitHub) getInstallation(r *request, app App) answer {
	type installation struct {
		ID          int64             `json:"id"`
		Permissions map[string]string `json:"permissions"`
		SuspendedAt *time.Time        `json:"suspended_at"`
	}
	return g.inScope(r, func(s *scope) answer {
		if !slices.ContainsFunc(app.InstalledOn, func(name Scope) bool { return g.findScope(name) == s }) {
			return notFound()
		}
		found := installation{ID: app.InstallationID, Permissions: map[string]string{"metadata": "read"}}
		if level, ok := map[Access]string{FullAccess: "write", ReadOnly: "read"}[app.Access]; ok {
			found.Permissions["administration"], found.Permissions["organization_self_hosted_runners"] = level, level
		}
		if app.Suspended {
			found.SuspendedAt = new(g.now())
		}
		return success(http.StatusOK, found)
	})
}

func (g *GitHub) createAccessToken(r *request, app App) answer {
	switch {
	case r.PathValue("id") != strconv.FormatInt(app.InstallationID, 10):
		return notFound()
	case app.Suspended:
		return failure(http.StatusForbidden, "This installation has been suspended")
	default:
		prefix := fmt.Sprintf("ghs_%d_", app.ID)
		return success(http.StatusCreated, g.mint(prefix, credential{kind: installationToken, access: app.Access}))
	}
}
