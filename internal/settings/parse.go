package settings

import (
	"errors"
	"fmt"
	"math"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/hashicorp/go-hclog"

	"github.com/runner-init/runner-init/internal/secret"
)

// Each parser takes tidied text, and its error continues the sentence that the variable's name starts.

// maxShown is longer than any sensible value, and shorter than any secret.
const maxShown = 24

// wrong quotes the value only if that cannot be a secret in the wrong variable.
func wrong(text, want string) error {
	if len(text) > maxShown || secret.IsAPIToken(text) {
		return fmt.Errorf("must be %s", want)
	}
	return fmt.Errorf("is %q, but must be %s", text, want)
}

func parseText(text string) (string, error) {
	if strings.ContainsFunc(text, unicode.IsControl) {
		return "", errors.New("has a line break or another control character inside")
	}
	return text, nil
}

func asIs(text string) (string, error) { return text, nil }

func parseAddress(text string) (string, error) {
	if !strings.Contains(text, "://") {
		text = "https://" + text
	}
	return text, nil
}

func parseBool(text string) (bool, error) {
	switch strings.ToLower(text) {
	case "true", "1", "yes", "y", "on":
		return true, nil
	case "false", "0", "no", "n", "off":
		return false, nil
	}
	return false, wrong(text, "true or false")
}

// parseSwitch is for a variable that the official scripts take as on with any value.
func parseSwitch(text string) (bool, error) {
	on, err := parseBool(text)
	return on || err != nil, nil
}

// orOff lets "off" and its synonyms stand for the zero value.
func orOff[T any](parse func(string) (T, error)) func(string) (T, error) {
	return func(text string) (off T, _ error) {
		if slices.Contains([]string{"off", "false", "no", "0", "0s"}, strings.ToLower(text)) {
			return off, nil
		}
		value, err := parse(text)
		if err != nil {
			return off, fmt.Errorf("%w, or off", err)
		}
		return value, nil
	}
}

// maxDuration leaves room to multiply a duration and add it to a time.
const maxDuration = 10 * 365 * 24 * time.Hour

var number = regexp.MustCompile(`^\d+(\.\d+)?$`)

// ParseDuration reads a time above zero, as the settings spell it.
func ParseDuration(text string) (time.Duration, error) {
	d, err := parseSeconds(text)
	if err == nil && d == 0 {
		return 0, wrong(text, "a time above zero, such as 90s or 5m")
	}
	return d, err
}

// parseSeconds takes a bare number as seconds, and allows zero.
func parseSeconds(text string) (time.Duration, error) {
	spelled := strings.ToLower(strings.ReplaceAll(text, " ", ""))
	if number.MatchString(spelled) {
		spelled += "s"
	}
	d, err := time.ParseDuration(spelled)
	if err != nil || d < 0 || d > maxDuration {
		return 0, wrong(text, "a time such as 90s or 5m")
	}
	return d, nil
}

func parseCount(text string) (int, error) {
	n, err := strconv.Atoi(text)
	if err != nil || n < 0 {
		return 0, wrong(text, "a whole number of 0 or more")
	}
	return n, nil
}

func parseID(text string) (int64, error) {
	id, err := strconv.ParseInt(text, 10, 64)
	if err != nil || id <= 0 {
		return 0, wrong(text, "a whole number (quote it in YAML, which may write a long one as 1e+07)")
	}
	return id, nil
}

var appID = regexp.MustCompile(`^(\d+|Iv[\w.]+)$`)

func parseAppID(text string) (string, error) {
	if !appID.MatchString(text) {
		return "", wrong(text, "the App's numeric id, or its client id, which starts with Iv")
	}
	return text, nil
}

var size = regexp.MustCompile(`^(\d+(?:\.\d+)?) ?(?:([kmgt])(i?))?b?$`)

// parseSize reads a Kubernetes quantity, in either letter case and with or without a B.
func parseSize(text string) (uint64, error) {
	if match := size.FindStringSubmatch(strings.ToLower(text)); match != nil {
		bytes, _ := strconv.ParseFloat(match[1], 64)
		if match[2] != "" {
			base := map[string]float64{"": 1000, "i": 1024}[match[3]]
			bytes *= math.Pow(base, float64(strings.Index("kmgt", match[2])+1))
		}
		if bytes < math.MaxInt64 {
			return uint64(bytes), nil
		}
	}
	return 0, wrong(text, "a size such as 100Mi or 2G")
}

func parseListenAddress(text string) (string, error) {
	address := strings.TrimSuffix(strings.TrimPrefix(text, "http://"), "/")
	if number.MatchString(address) {
		address = ":" + address
	}
	_, port, splitErr := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); splitErr != nil || err != nil {
		return "", wrong(text, "an address such as :9477 or 127.0.0.1:9477")
	}
	return address, nil
}

// oneOf returns a parser for a word from a list, in any letter case.
func oneOf[T any](want string, choices map[string]T) func(string) (T, error) {
	return func(text string) (T, error) {
		choice, ok := choices[strings.ToLower(text)]
		if !ok {
			return choice, wrong(text, want)
		}
		return choice, nil
	}
}

func parseLevel(text string) (hclog.Level, error) {
	level := hclog.LevelFromString(strings.TrimSuffix(strings.ToLower(text), "ing"))
	if level == hclog.NoLevel || level == hclog.Off {
		return level, wrong(text, "trace, debug, info, warn or error")
	}
	return level, nil
}
