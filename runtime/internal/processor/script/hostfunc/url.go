package hostfunc

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"github.com/nlnwa/whatwg-url/url"
)

const (
	maxURLBytes = 1 << 20
	// maxURLPrefixBytes bounds the part before the query and the fragment. The parser's time is quadratic in the length of
	// the credentials and of the host.
	maxURLPrefixBytes = 8 << 10
)

// The URL standard added "^" to the path percent-encode set after the library's release.
var urlParser = url.NewParser(url.WithPathPercentEncodeSet(url.PathPercentEncodeSet.Set('^')))

var urlSetters = map[string]func(*url.Url, string){
	"protocol": (*url.Url).SetProtocol, "username": (*url.Url).SetUsername, "password": (*url.Url).SetPassword,
	"host": (*url.Url).SetHost, "hostname": (*url.Url).SetHostname, "port": (*url.Url).SetPort,
	"pathname": (*url.Url).SetPathname, "search": (*url.Url).SetSearch, "hash": (*url.Url).SetHash,
}

func init() {
	Register("parseURL", parseURL)
	Register("updateURL", updateURL)
	Register("decodePercent", func(args Args) (any, error) { return decodeUTF8(decodePercent(args.Bytes(0))) })
	Register("getStatusText", func(args Args) (any, error) { return http.StatusText(int(args.Number(0))), nil })
}

func checkURLLength(texts ...string) error {
	for _, text := range texts {
		prefixLength := strings.IndexAny(text+"?", "?#")
		if len(text) > maxURLBytes || prefixLength > maxURLPrefixBytes {
			return fmt.Errorf("the URL has %d bytes, and %d before its query: use at most %d and %d", len(text), prefixLength, maxURLBytes, maxURLPrefixBytes)
		}
	}
	return nil
}

// parseURL takes a URL and an optional base. It returns nil if either is invalid.
func parseURL(args Args) (any, error) {
	input, base := args.String(0), args.String(1)
	if err := checkURLLength(input, base); err != nil {
		return nil, err
	}
	hasBase := len(args) > 1 && args[1] != nil
	if parsed, err := urlParser.ParseRef(base, input); err == nil && (base != "" || !hasBase) {
		return listURLComponents(parsed), nil
	}
	return nil, nil
}

// updateURL takes a URL, a component's name and its new value. As the standard requires, it ignores an invalid value.
func updateURL(args Args) (any, error) {
	href, component, value := args.String(0), args.String(1), args.String(2)
	// Only a query or a fragment may be long. In another component, "?" and "#" do not always end the value.
	checkedValue := strings.NewReplacer("?", "_", "#", "_").Replace(value[:min(len(value), maxURLBytes+1)])
	if component == "search" || component == "hash" {
		checkedValue = "?" + checkedValue
	}
	if err := checkURLLength(href, checkedValue); err != nil {
		return nil, err
	}
	parsed, err := urlParser.Parse(href)
	if err != nil || urlSetters[component] == nil {
		return nil, fmt.Errorf("the component %.64q of the URL cannot be set", component)
	}
	urlSetters[component](parsed, value)
	return listURLComponents(parsed), nil
}

func listURLComponents(u *url.Url) []string {
	return []string{u.Href(false), getOrigin(u), u.Protocol(), u.Username(), u.Password(), u.Host(), u.Hostname(), u.Port(), u.Pathname(), u.Search(), u.Hash()}
}

func getOrigin(u *url.Url) string {
	originSchemes := []string{"http", "https", "ftp", "ws", "wss"}
	if u.Scheme() == "blob" {
		if inner, err := urlParser.Parse(u.Pathname()); err == nil {
			u, originSchemes = inner, originSchemes[:2]
		}
	}
	if slices.Contains(originSchemes, u.Scheme()) {
		return u.Protocol() + "//" + u.Host()
	}
	return "null"
}

// decodePercent keeps a "%" that two hexadecimal digits do not follow, which net/url rejects.
func decodePercent(input []byte) []byte {
	output := make([]byte, 0, len(input))
	for index := 0; index < len(input); index++ {
		if input[index] == '%' && index+2 < len(input) {
			if decoded, err := hex.AppendDecode(output, input[index+1:index+3]); err == nil {
				output = decoded
				index += 2
				continue
			}
		}
		output = append(output, input[index])
	}
	return output
}
