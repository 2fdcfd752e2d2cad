package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"

	"github.com/runner-init/runner-init/registration"
)

// secretPath is an entry of Vault's key-value store, version 2, with the key "token".
const secretPath = "/v1/secret/data/github-runner"

type vault struct{ address, token string }

func vaultFromEnv() (vault, error) {
	v := vault{address: os.Getenv("VAULT_ADDR"), token: os.Getenv("VAULT_TOKEN")}
	if v.address == "" || v.token == "" {
		return vault{}, errors.New("VAULT_ADDR and VAULT_TOKEN must both be set")
	}
	return v, nil
}

// gitHubToken is asked at every use, so the token can be rotated under a running runner.
func (v vault) gitHubToken(ctx context.Context) (string, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, v.address+secretPath, nil)
	if err != nil {
		return "", registration.Permanent(err)
	}
	request.Header.Set("X-Vault-Token", v.token)
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return "", err
	}
	defer func() { _ = response.Body.Close() }()

	if response.StatusCode != http.StatusOK {
		err := fmt.Errorf("reading %s from Vault gave %s", secretPath, response.Status)
		if response.StatusCode == http.StatusForbidden || response.StatusCode == http.StatusNotFound {
			return "", registration.Permanent(err)
		}
		return "", err // A sealed or busy Vault can come back.
	}
	var entry struct {
		Data struct{ Data struct{ Token string } }
	}
	err = json.NewDecoder(response.Body).Decode(&entry)
	return entry.Data.Data.Token, err
}
