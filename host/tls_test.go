package host_test

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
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

// presented returns the name in the certificate that a client gets when it asks for name.
func presented(url, name string) string {
	conn, err := tls.Dial("tcp", strings.TrimPrefix(url, "https://"), &tls.Config{ServerName: name, InsecureSkipVerify: true})
	if err != nil {
		return err.Error()
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0].Subject.CommonName
}

func TestHTTPSListenerFollowsItsCertificates(t *testing.T) {
	api, dir := hosttest.NewAPI(t, hosttest.JSON("{}")), t.TempDir()
	configure := func(named *hosttest.Certificate) {
		hosttest.WriteFile(t, dir, "kong.yaml", fmt.Sprintf(`
_format_version: "3.0"
certificates: [{cert: %q, key: %q, snis: [{name: API.test}, {name: "*.wild.test"}]}]
services: [{url: %q, routes: [{paths: [/], protocols: [https]}]}]`, named.Cert, named.Key, api.URL))
	}
	first, second, named := hosttest.NewCertificate(t, "first"), hosttest.NewCertificate(t, "second"), hosttest.NewCertificate(t, "api.test")
	configure(named)
	hosttest.WriteFile(t, dir, "cert.pem", first.Cert)
	hosttest.WriteFile(t, dir, "key.pem", first.Key)
	process := hosttest.Sluice(t, dir, "serve", "-c", "kong.yaml", "--listen", "127.0.0.1:0", "--admin-listen", "off", "--tls-cert", "cert.pem", "--tls-key", "key.pem")
	url := process.URL()

	for name, want := range map[string]string{"api.test": "api.test", "a.wild.test": "api.test", "wild.test": "first", "": "first"} {
		if got := presented(url, name); got != want {
			t.Errorf("for %q came %q", name, got)
		}
	}
	client := http.Client{Transport: &http.Transport{
		TLSClientConfig: &tls.Config{RootCAs: named.Pool},
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return net.Dial("tcp", strings.TrimPrefix(url, "https://"))
		},
	}}
	response, err := client.Get("https://api.test/")
	if err != nil {
		t.Fatal(err)
	}
	if response.Body.Close(); response.StatusCode != http.StatusOK || api.Last().Header.Get("X-Forwarded-Proto") != "https" {
		t.Errorf("got %s; the upstream got %v", response.Status, api.Last().Header)
	}

	hosttest.WriteFile(t, dir, "cert.pem", second.Cert) // and not yet its key
	hosttest.Eventually(t, "the warning", func() bool {
		return presented(url, "") == "first" && strings.Contains(process.Stderr.String(), "the previous certificate goes on serving")
	})
	hosttest.WriteFile(t, dir, "key.pem", second.Key)
	hosttest.Eventually(t, "the new files", func() bool { return presented(url, "") == "second" })
	configure(first)
	hosttest.Eventually(t, "the new configuration", func() bool { return presented(url, "api.test") == "first" })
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
