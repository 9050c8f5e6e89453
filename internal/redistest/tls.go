package redistest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"os"
	"path/filepath"
	"time"
)

// CertificateAuthority is a private certificate authority.
type CertificateAuthority struct {
	// File holds its certificate, as PEM.
	File string

	t           TB
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewCertificateAuthority makes an Authority whose files last until the test ends.
func NewCertificateAuthority(t TB) *CertificateAuthority {
	a := &CertificateAuthority{t: t}
	a.File, a.certificate, a.key = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "redistest"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	return a
}

// IssueCertificate returns a PEM file with a certificate that is valid only for host, and its key.
func (a *CertificateAuthority) IssueCertificate(host string) string {
	template := &x509.Certificate{Subject: pkix.Name{CommonName: host}, DNSNames: []string{host}}
	if ip := net.ParseIP(host); ip != nil {
		template.DNSNames, template.IPAddresses = nil, []net.IP{ip}
	}
	file, _, _ := a.sign(template)
	return file
}

// sign issues a certificate from template with a new key, and returns the path of its PEM file, the certificate and the key.
// A CA certificate is self-signed. For any other, the file also contains the private key.
func (a *CertificateAuthority) sign(template *x509.Certificate) (string, *x509.Certificate, *ecdsa.PrivateKey) {
	check := func(err error) {
		if err != nil {
			a.t.Fatalf("cannot make a certificate: %v", err)
		}
	}
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	check(err)
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, signer := a.certificate, a.key
	if template.IsCA {
		parent, signer = template, key
	}
	signed, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), signer)
	check(err)
	certificate, err := x509.ParseCertificate(signed)
	check(err)
	private, err := x509.MarshalPKCS8PrivateKey(key)
	check(err)
	text := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed})
	if !template.IsCA {
		text = append(text, pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private})...)
	}
	file := filepath.Join(a.t.TempDir(), "certificate.pem")
	check(os.WriteFile(file, text, 0o600))
	return file, certificate, key
}

func (a *CertificateAuthority) clientConfig(serverName string) *tls.Config {
	if a == nil {
		return nil
	}
	roots := x509.NewCertPool()
	roots.AddCert(a.certificate)
	return &tls.Config{RootCAs: roots, ServerName: serverName}
}
