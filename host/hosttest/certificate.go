package hosttest

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"
)

// Certificate is self-signed, so it is its own authority. It is good for its
// name and for 127.0.0.1, as server and as client.
type Certificate struct {
	// Cert and Key are PEM text.
	Cert, Key string
	Pair      tls.Certificate
	Pool      *x509.CertPool
}

// NewCertificate makes a certificate.
func NewCertificate(t testing.TB, name string) *Certificate {
	t.Helper()
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IPAddresses: []net.IP{net.IPv4(127, 0, 0, 1)},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour), IsCA: true, BasicConstraintsValid: true,
	}
	cert := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))})
	private := pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))})
	c := &Certificate{Cert: string(cert), Key: string(private), Pair: must(tls.X509KeyPair(cert, private)), Pool: x509.NewCertPool()}
	c.Pool.AddCert(c.Pair.Leaf)
	return c
}

// Serve starts an HTTPS server with the certificate. If client is not nil, callers must present that.
func (c *Certificate) Serve(t testing.TB, handler http.Handler, client *Certificate) *httptest.Server {
	server := httptest.NewUnstartedServer(handler)
	server.TLS = &tls.Config{Certificates: []tls.Certificate{c.Pair}}
	if client != nil {
		server.TLS.ClientAuth, server.TLS.ClientCAs = tls.RequireAndVerifyClientCert, client.Pool
	}
	server.StartTLS()
	t.Cleanup(server.Close)
	return server
}

// must is for what fails only through a mistake in a test.
func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
