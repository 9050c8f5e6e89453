// Package egress sends a processor's HTTP requests, only to the hosts that its channel allows.
package egress

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Policy is an allowlist of hosts. A listed name may resolve only to public or listed addresses.
type Policy []rule

// rule is one entry of a Policy. Either name or network is set.
type rule struct {
	// name is in lower case. It may start with "*.", or be "*".
	name    string
	network netip.Prefix
	// port is 0 if any port matches.
	port uint16
}

var namePattern = regexp.MustCompile(`^(\*|(\*\.)?([a-z0-9_-]+\.)*[a-z0-9_-]+)$`)

// ParsePolicy parses a list of host names, wildcards, addresses and networks.
func ParsePolicy(hosts []string) (Policy, error) {
	policy := make(Policy, len(hosts))
	for i, host := range hosts {
		var ok bool
		if policy[i], ok = parseRule(strings.TrimSpace(host)); !ok {
			return nil, fmt.Errorf(`%.80q is not a host: write "api.example.com", "*.example.com", "10.1.2.3:8443" or "10.0.0.0/8", with no scheme or path`, host)
		}
	}
	return policy, nil
}

func parseRule(text string) (r rule, ok bool) {
	if network, err := netip.ParsePrefix(text); err == nil {
		return rule{network: network.Masked()}, true
	}
	if host, portText, err := net.SplitHostPort(text); err == nil {
		port, err := strconv.ParseUint(portText, 10, 16)
		if err != nil || port == 0 {
			return r, false
		}
		text, r.port = host, uint16(port)
	}
	if address, err := netip.ParseAddr(strings.Trim(text, "[]")); err == nil {
		r.network = newSingleAddressPrefix(address)
		return r, true
	}
	r.name = canonicalizeName(text)
	return r, namePattern.MatchString(r.name)
}

func newSingleAddressPrefix(address netip.Addr) netip.Prefix {
	address = address.Unmap()
	return netip.PrefixFrom(address, address.BitLen())
}

func canonicalizeName(name string) string { return strings.ToLower(strings.TrimSuffix(name, ".")) }

// covers reports whether r allows every destination that other allows.
func (r rule) covers(other rule) bool {
	switch {
	case r.port != 0 && r.port != other.port:
		return false
	case other.name == "":
		return r.network.Contains(other.network.Addr()) && r.network.Bits() <= other.network.Bits() ||
			r.name == "*" && other.network.IsSingleIP() && isPublic(other.network.Addr())
	case other.name == localhost:
		return r.name == localhost
	default:
		suffix, isWildcard := strings.CutPrefix(r.name, "*")
		return r.name == other.name || isWildcard && strings.HasSuffix(other.name, suffix)
	}
}

func (p Policy) covers(other rule) bool {
	return slices.ContainsFunc(p, func(r rule) bool { return r.covers(other) })
}

// PartitionHosts splits hosts into those that limit covers and the rest.
func PartitionHosts(hosts, limit []string) (allowed, denied []string) {
	policy, _ := ParsePolicy(limit) // A malformed limit covers nothing.
	for _, host := range hosts {
		if r, ok := parseRule(strings.TrimSpace(host)); ok && policy.covers(r) {
			allowed = append(allowed, host)
		} else {
			denied = append(denied, host)
		}
	}
	return allowed, denied
}

// localhost is the only name that may resolve to an unlisted non-public address.
const localhost = "localhost"

// checkHost returns an error if p does not allow host and port in a URL.
func (p Policy) checkHost(host string, port uint16) error {
	requested := rule{name: canonicalizeName(host), port: port}
	if address, err := netip.ParseAddr(host); err == nil {
		requested = rule{network: newSingleAddressPrefix(address), port: port}
	}
	if requested.name == "" && !requested.network.IsValid() || !p.covers(requested) {
		return newPermanentError("the host %.256q, at port %d, is not allowed: add it to the channel's allow.hosts", host, port)
	}
	return nil
}

// checkAddress returns an error if the allowed name host may not be dialled at the address resolved.
func (p Policy) checkAddress(host string, resolved netip.AddrPort) error {
	address := resolved.Addr().Unmap().WithZone("")
	if isPublic(address) || p.covers(rule{network: newSingleAddressPrefix(address), port: resolved.Port()}) || canonicalizeName(host) == localhost && address.IsLoopback() {
		return nil
	}
	return newPermanentError("the host %.256q leads to an address that is not public: add that address or its network to the channel's allow.hosts as well", host)
}

// reservedRanges lists the ranges in IANA's special-purpose registries that netip counts as
// global: shared and reserved space, and those that carry an IPv4 address inside.
var reservedRanges = []netip.Prefix{
	netip.MustParsePrefix("0.0.0.0/8"), netip.MustParsePrefix("100.64.0.0/10"), netip.MustParsePrefix("192.0.0.0/24"),
	netip.MustParsePrefix("198.18.0.0/15"), netip.MustParsePrefix("240.0.0.0/4"),
	netip.MustParsePrefix("::/96"), netip.MustParsePrefix("64:ff9b::/32"), netip.MustParsePrefix("2001::/32"),
	netip.MustParsePrefix("2002::/16"), netip.MustParsePrefix("fec0::/10"),
}

func isPublic(address netip.Addr) bool {
	return address.IsGlobalUnicast() && !address.IsPrivate() && !slices.ContainsFunc(reservedRanges, func(p netip.Prefix) bool { return p.Contains(address) })
}
