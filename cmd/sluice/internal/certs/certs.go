// Package certs reads the PEM files that TLS needs.
package certs

import (
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"log/slog"
	"net/http"
	"os"
	"sync"
	"time"
)

// NewTransport returns a transport that trusts only the certificate authorities in caFile, or the system's if caFile is empty.
func NewTransport(caFile string) (*http.Transport, error) {
	transport := http.DefaultTransport.(*http.Transport).Clone()
	transport.MaxIdleConnsPerHost, transport.TLSClientConfig = transport.MaxIdleConns, new(tls.Config)
	if caFile == "" {
		return transport, nil
	}
	pem, err := os.ReadFile(caFile)
	if err != nil {
		return nil, err
	}
	transport.TLSClientConfig.RootCAs = x509.NewCertPool()
	if !transport.TLSClientConfig.RootCAs.AppendCertsFromPEM(pem) {
		return nil, fmt.Errorf("%s holds no certificate: name a PEM file, which has BEGIN CERTIFICATE in it", caFile)
	}
	return transport, nil
}

// KeyPair is a server's certificate and key. It reloads them when the modification time of either file changes.
type KeyPair struct {
	certFile, keyFile string
	log               *slog.Logger

	mu       sync.Mutex
	modTimes [2]time.Time
	current  *tls.Certificate
}

// LoadKeyPair reads the PEM files certFile and keyFile. Later reload failures are logged to log.
func LoadKeyPair(certFile, keyFile string, log *slog.Logger) (*KeyPair, error) {
	p := &KeyPair{certFile: certFile, keyFile: keyFile, log: log}
	return p, p.reloadIfModified()
}

// GetCertificate implements tls.Config.GetCertificate. If reloading fails, it returns the last valid certificate.
func (p *KeyPair) GetCertificate(*tls.ClientHelloInfo) (*tls.Certificate, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := p.reloadIfModified(); err != nil {
		p.log.Warn("keeping the previous TLS certificate", "error", err)
	}
	return p.current, nil
}

func (p *KeyPair) reloadIfModified() error {
	var modTimes [2]time.Time
	for i, file := range []string{p.certFile, p.keyFile} {
		if info, err := os.Stat(file); err == nil {
			modTimes[i] = info.ModTime()
		}
	}
	if p.current != nil && modTimes == p.modTimes {
		return nil
	}
	p.modTimes = modTimes
	loaded, err := tls.LoadX509KeyPair(p.certFile, p.keyFile)
	if err == nil {
		p.current = &loaded
	}
	return err
}
