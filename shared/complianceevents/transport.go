package complianceevents

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"time"

	"golang.org/x/net/http/httpproxy"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/transport"
)

const (
	// requestTimeout bounds any request but an export.
	requestTimeout = 60 * time.Second
	connectTimeout = 30 * time.Second
)

func newTransport() *http.Transport {
	return &http.Transport{
		Proxy:               proxy,
		ForceAttemptHTTP2:   true,
		IdleConnTimeout:     90 * time.Second,
		MaxIdleConnsPerHost: 32,
		// A dial outlives its request, so each retry against a silent peer would leave one behind.
		DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
		TLSHandshakeTimeout: connectTimeout,
		// Without pings, every retry would go down a connection whose other end has vanished.
		HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
	}
}

// proxy reads the environment for each request, where net/http reads it once for the process.
// Plain HTTP goes only to loopback, which is never proxied.
func proxy(request *http.Request) (*url.URL, error) {
	return httpproxy.FromEnvironment().ProxyFunc()(request.URL)
}

func parseBaseURL(raw string) (*url.URL, error) {
	base, err := url.Parse(raw)
	if err != nil {
		return nil, fmt.Errorf("the compliance history URL is invalid: %w", err)
	}
	switch {
	case base.Host == "" || base.Scheme != "http" && base.Scheme != "https":
		return nil, fmt.Errorf("the compliance history URL %q must have the form https://host[:port]", base.Redacted())
	case base.Scheme == "http" && !isLoopback(base.Hostname()):
		return nil, fmt.Errorf("the compliance history URL %q must use https: hub credentials travel unencrypted only to loopback", base.Redacted())
	}
	return base, nil
}

func isLoopback(host string) bool {
	address, err := netip.ParseAddr(host)
	return host == "localhost" || err == nil && address.IsLoopback()
}

// newHTTPClient borrows the hub configuration's credentials, but not its server name or its waiver of
// verification: those are about another server.
func newHTTPClient(o Options, connections *http.Transport) (*http.Client, error) {
	hub := &rest.Config{}
	if o.Hub != nil {
		hub = rest.CopyConfig(o.Hub)
	}
	hub.Insecure, hub.ServerName, hub.NextProtos, hub.WrapTransport = false, "", nil, nil
	config, err := hub.TransportConfig()
	if err != nil {
		return nil, err
	}
	hubTLS, err := transport.TLSConfigFor(config)
	if err != nil {
		return nil, err
	}

	roots, err := x509.SystemCertPool()
	if err != nil {
		roots = x509.NewCertPool()
	}
	roots.AppendCertsFromPEM(config.TLS.CAData) // TLSConfigFor has read the CA file into it.
	if len(o.CA) > 0 && !roots.AppendCertsFromPEM(o.CA) {
		return nil, errors.New("the CA holds no PEM certificate")
	}
	clientTLS := &tls.Config{MinVersion: tls.VersionTLS12, RootCAs: roots}
	if hubTLS != nil {
		clientTLS.GetClientCertificate = hubTLS.GetClientCertificate
	}

	connections.TLSClientConfig = clientTLS

	// The wrappers add the bearer token, or run the plug-in that supplies it.
	roundTripper, err := transport.HTTPWrappersForConfig(config, connections)
	if err != nil {
		return nil, err
	}
	return &http.Client{
		Transport: roundTripper,
		// A redirect would take the token to a server that the caller did not name.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}, nil
}
