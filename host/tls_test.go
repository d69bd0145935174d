package host_test

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/sluice/sluice/host"
	"github.com/sluice/sluice/host/hosttest"
)

func TestServiceAuthoritiesAndClientCertificates(t *testing.T) {
	server, client := hosttest.NewCertificate(t, "api"), hosttest.NewCertificate(t, "gateway")
	api := server.Serve(t, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, _ = io.WriteString(w, r.TLS.PeerCertificates[0].Subject.CommonName)
	}), client)
	const ours, other, mine = "11111111-1111-4111-8111-111111111111", "22222222-2222-4222-8222-222222222222", "33333333-3333-4333-8333-333333333333"
	g := hosttest.Start(t, `
ca_certificates: [{id: %[2]s, cert: %[5]q}, {id: %[3]s, cert: %[6]q}]
certificates: [{id: %[4]s, cert: %[6]q, key: %[7]q}]
services:
- {url: %[1]q, retries: 0, routes: [{paths: [/mutual]}], ca_certificates: [%[2]s], client_certificate: %[4]s}
- {url: %[1]q, retries: 0, routes: [{paths: [/unverified]}], tls_verify: false, client_certificate: {id: %[4]s}}
- {url: %[1]q, retries: 0, routes: [{paths: [/no-client]}], ca_certificates: [%[2]s]}
- {url: %[1]q, retries: 0, routes: [{paths: [/wrong-ca]}], ca_certificates: [%[3]s], client_certificate: %[4]s}
- {url: %[1]q, retries: 0, routes: [{paths: [/system-ca]}], client_certificate: %[4]s}
`, api.URL, ours, other, mine, server.Cert, client.Cert, client.Key)

	for _, path := range []string{"/mutual", "/unverified"} {
		g.Do("GET", path, "").Want(t, 200).WantBody(t, "gateway")
	}
	for _, path := range []string{"/no-client", "/wrong-ca", "/system-ca"} {
		g.Do("GET", path, "").Want(t, 502)
	}
}

func TestHTTPSNeedsACertificate(t *testing.T) {
	g := hosttest.New(t, host.Options{})
	g.Load("services: []")
	for file, want := range map[string]string{"": "no certificate to serve", "absent.pem": "absent.pem"} {
		if _, err := g.TLS(file, ""); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: %v", file, err)
		}
	}
}
