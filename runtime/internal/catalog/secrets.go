package catalog

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice/sluice/internal/fieldpath"
	"github.com/sluice/sluice/internal/jsoncodec"
	"github.com/sluice/sluice/runtime/model"
)

// minFragmentLength is the shortest part of a secret that is redacted on its own. A shorter one, such as a brace, would match unrelated text.
const minFragmentLength = 8

// redactor replaces secrets in the encodings that are common in logs and errors. It is the zero value if there are no secrets.
type redactor struct {
	*strings.Replacer
	maxLength int
}

func newRedactor(secrets []string) redactor {
	var forms []string
	for _, secret := range secrets {
		quoted := strconv.Quote(secret)
		encoded, _ := jsoncodec.Marshal(secret) // A string cannot fail to encode.
		forms = append(forms, secret, quoted[1:len(quoted)-1], string(encoded[1:len(encoded)-1]),
			url.QueryEscape(secret), url.PathEscape(secret), base64.RawStdEncoding.EncodeToString([]byte(secret)))
		forms = append(forms, listBase64Fragments(secret)...)
		forms = append(forms, listJavaScriptEncodings(secret)...)
		// A guest's output is logged line by line, so each line must be redacted on its own.
		for line := range strings.Lines(secret) {
			if trimmed := strings.TrimSpace(line); len(trimmed) >= minFragmentLength {
				forms = append(forms, trimmed)
			}
		}
	}
	// Match the longest form first, since one may be a prefix of another.
	slices.SortFunc(forms, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	var pairs []string
	for _, form := range slices.Compact(forms) {
		if form != "" {
			pairs = append(pairs, form, model.Hidden)
		}
	}
	if pairs == nil {
		return redactor{}
	}
	return redactor{strings.NewReplacer(pairs...), len(forms[0])}
}

// listJavaScriptEncodings returns secret as encodeURIComponent, encodeURI, a URL's query and URLSearchParams encode it.
// Each keeps other punctuation than net/url does.
func listJavaScriptEncodings(secret string) []string {
	return []string{
		encodePercent(secret, "-_.!~*'()"),
		encodePercent(secret, "-_.!~*'();,/?:@&=+$#"),
		encodePercent(secret, "-_.!~*();,/?:@&=+$#%[]\\^`{|}"),
		strings.ReplaceAll(encodePercent(secret, "-_.* "), " ", "+"),
	}
}

// encodePercent escapes each byte of text that is not an ASCII letter, a digit or in keptPunctuation.
func encodePercent(text, keptPunctuation string) string {
	var encoded []byte
	for _, b := range []byte(text) {
		if 'a' <= b && b <= 'z' || 'A' <= b && b <= 'Z' || '0' <= b && b <= '9' || strings.IndexByte(keptPunctuation, b) >= 0 {
			encoded = append(encoded, b)
		} else {
			encoded = fmt.Appendf(encoded, "%%%02X", b)
		}
	}
	return string(encoded)
}

// listBase64Fragments returns, for each alphabet and byte offset, the Base64 characters that depend only on secret
// when it is encoded with other text, such as the user name in Basic authentication.
func listBase64Fragments(secret string) (forms []string) {
	if len(secret) < minFragmentLength {
		return nil
	}
	for _, encoding := range []*base64.Encoding{base64.RawStdEncoding, base64.RawURLEncoding} {
		for offset := range 3 {
			encoded := encoding.EncodeToString(append(make([]byte, offset), secret...))
			forms = append(forms, encoded[encoding.EncodedLen(offset):(offset+len(secret))*4/3])
		}
	}
	return forms
}

// MaxRedactedLength returns the length of the longest text that Redact replaces.
func (c *Channel) MaxRedactedLength() int { return c.redactor.maxLength }

// Redact replaces the channel's secrets in text with model.Hidden.
func (c *Channel) Redact(text string) string {
	if c.redactor.Replacer == nil {
		return text
	}
	return c.redactor.Replace(text)
}

func hideSecrets(settings model.Settings) model.Settings {
	settings.Secrets = maps.Clone(settings.Secrets)
	for name := range settings.Secrets {
		settings.Secrets[name] = model.Hidden
	}
	return settings
}

// replaceSettings sets the draft's settings. A secret whose value is model.Hidden keeps its stored value.
func (d *channelDraft) replaceSettings(settings model.Settings) error {
	settings.Secrets = maps.Clone(settings.Secrets)
	for name, value := range settings.Secrets {
		if value != model.Hidden {
			continue
		}
		storedValue, exists := d.Settings.Secrets[name]
		if !exists {
			return fieldpath.Wrap("secrets."+name, model.ErrInvalid.Errorf("secrets.%s is %s, but the channel has no such secret to keep: give its value", name, model.Hidden))
		}
		settings.Secrets[name] = storedValue
	}
	d.Settings = settings
	return nil
}

const (
	// maxReplacedSecrets is the size of SecretsReplaced above which the names of removed secrets are dropped.
	maxReplacedSecrets = 1000
	// secretPropagationDelay bounds how long another node may still use a replaced secret, clock skew included.
	secretPropagationDelay = 5 * time.Second
)

// recordReplacedSecrets adds to the draft's SecretsReplaced each secret of before that it changes or removes.
func (d *channelDraft) recordReplacedSecrets(before channelRecord) {
	replaced := map[string]time.Time{}
	maps.Copy(replaced, before.SecretsReplaced)
	for name, previous := range before.Settings.Secrets {
		if value, exists := d.Settings.Secrets[name]; !exists || value != previous {
			replaced[name] = d.Updated
		}
	}
	if len(replaced) > maxReplacedSecrets {
		maps.DeleteFunc(replaced, func(name string, _ time.Time) bool {
			_, exists := d.Settings.Secrets[name]
			return !exists
		})
	}
	d.SecretsReplaced = replaced
}

// IsSecretReplacedSince reports whether a node may have read an earlier value of the secret name at instant.
func (c *Channel) IsSecretReplacedSince(name string, instant time.Time) bool {
	return c.record.SecretsReplaced[name].Add(secretPropagationDelay).After(instant)
}
