package egress

import (
	"net/netip"
	"testing"
)

func mustParsePolicy(t *testing.T, hosts ...string) Policy {
	t.Helper()
	policy, err := ParsePolicy(hosts)
	if err != nil {
		t.Fatal(err)
	}
	return policy
}

func TestPolicyMatchesHostsAndPorts(t *testing.T) {
	policy := mustParsePolicy(t, " API.example.com. ", "*.shop.test:8443", "10.1.0.0/16", "[::1]:81")
	for _, test := range []struct {
		host    string
		port    uint16
		allowed bool
	}{
		{"api.example.com", 1, true}, {"Api.Example.Com.", 443, true}, {"xapi.example.com", 443, false}, {"api.example.com.evil.test", 443, false},
		{"a.b.shop.test", 8443, true}, {"a.shop.test", 443, false}, {"shop.test", 8443, false}, {"ashop.test", 8443, false},
		{"10.1.9.9", 80, true}, {"::ffff:10.1.9.9", 80, true}, {"10.2.0.1", 80, false}, {"::1", 81, true}, {"::1", 82, false}, {"", 80, false},
	} {
		if err := policy.checkHost(test.host, test.port); (err == nil) != test.allowed {
			t.Errorf("%s at port %d: got the error %v, expected allowed = %t", test.host, test.port, err, test.allowed)
		}
	}
	for _, host := range []string{"localhost", "127.0.0.1", "10.0.0.1", ""} {
		if mustParsePolicy(t, "*").checkHost(host, 80) == nil {
			t.Errorf("got no error for %q, expected * not to allow it", host)
		}
	}
	for _, host := range []string{"https://example.com", "example.com/path", "a.*.com", "*example.com", "example.com:0", "example.com:http", ""} {
		if _, err := ParsePolicy([]string{host}); err == nil {
			t.Errorf("got no error for the malformed host %q", host)
		}
	}
}

// Nothing is dialled here.
func TestNameMayResolveOnlyToPublicOrListedAddresses(t *testing.T) {
	policy := mustParsePolicy(t, "*", "10.1.0.0/16")
	for address, allowed := range map[string]bool{
		"203.0.113.9": true, "2001:db8::1": true, "10.1.2.3": true, "::ffff:10.1.2.3": true,
		"10.2.0.1": false, "127.0.0.1": false, "::1": false, "0.0.0.0": false, "::": false, "169.254.1.1": false, "192.168.0.1": false,
		"100.64.0.1": false, "::ffff:127.0.0.1": false, "fd00::1": false, "fe80::1%eth0": false, "64:ff9b::a00:1": false, "224.0.0.1": false,
	} {
		if err := policy.checkAddress("name.test", netip.AddrPortFrom(netip.MustParseAddr(address), 80)); (err == nil) != allowed {
			t.Errorf("%s: got the error %v, expected allowed = %t", address, err, allowed)
		}
	}
}

func TestPartitionHosts(t *testing.T) {
	limit := []string{"*.example.com", "10.0.0.0/16", "api.test:443"}
	for host, isAllowed := range map[string]bool{
		"a.example.com": true, "*.a.example.com:1": true, "10.0.1.0/24": true, "api.test:443": true,
		"*": false, "*.com": false, "10.0.0.0/8": false, "api.test": false, "localhost": false,
	} {
		if allowed, _ := PartitionHosts([]string{host}, limit); (len(allowed) == 1) != isAllowed {
			t.Errorf("%s: got the allowed hosts %v, expected allowed = %t", host, allowed, isAllowed)
		}
	}
}
