// Package serving runs HTTPS listeners whose certificate and TLS profile change without a restart.
package serving

import (
	"context"
	"crypto/tls"
	"fmt"
	"net"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"
	toolscache "k8s.io/client-go/tools/cache"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/shared/certs"
)

const (
	requestTimeout  = 30 * time.Second
	idleTimeout     = 2 * time.Minute
	shutdownTimeout = 10 * time.Second
)

// Listener says where a role listens, and with what certificate.
type Listener struct {
	Address string
	CertDir string
	// CertSecret, if set, names the Secret that is mounted at CertDir.
	CertSecret string
}

// Add serves the routes and /metrics on every replica, for as long as the manager runs. Its cache must have
// been through [Listener.Narrow].
func (l Listener) Add(ctx context.Context, mgr manager.Manager, routes *http.ServeMux) error {
	certificate, err := l.certificate(ctx, mgr)
	if err != nil {
		return err
	}
	var profile Profile
	if err := profile.Follow(ctx, mgr.GetCache()); err != nil {
		return err
	}
	config := &tls.Config{GetCertificate: certificate, MinVersion: tls.VersionTLS12}
	profile.Configure(config)

	socket, err := new(net.ListenConfig).Listen(ctx, "tcp", l.Address)
	if err != nil {
		return fmt.Errorf("opening --bind-address: %w", err)
	}
	routes.Handle("GET /metrics", promhttp.HandlerFor(metrics.Registry, promhttp.HandlerOpts{}))
	return mgr.Add(&manager.Server{
		Name:            "https",
		Listener:        tls.NewListener(socket, config),
		Server:          &http.Server{Handler: routes, ReadTimeout: requestTimeout, WriteTimeout: requestTimeout, IdleTimeout: idleTimeout},
		ShutdownTimeout: new(shutdownTimeout),
	})
}

// Profile is the TLS profile of the active AAQ. The zero value is the default profile.
type Profile struct {
	settings atomic.Pointer[v1alpha1.TLSSecurityProfile]
}

// Follow keeps the profile current while the cache runs.
func (p *Profile) Follow(ctx context.Context, aaqs cache.Cache) error {
	informer, err := aaqs.GetInformer(ctx, &v1alpha1.AAQ{})
	if err != nil {
		return fmt.Errorf("watching the AAQ: %w", err)
	}
	reload := func(any) {
		var list v1alpha1.AAQList
		if err := aaqs.List(ctx, &list); err != nil {
			log.FromContext(ctx).Error(err, "Cannot read the TLS profile")
		} else if aaq := list.Active(); aaq != nil {
			p.settings.Store(aaq.Spec.TLSSecurityProfile)
		}
	}
	_, err = informer.AddEventHandler(toolscache.ResourceEventHandlerFuncs{AddFunc: reload, UpdateFunc: func(_, after any) { reload(after) }})
	return err
}

// Configure makes each new connection of a server take the profile of that moment, over HTTP/1.1.
func (p *Profile) Configure(base *tls.Config) {
	base.NextProtos = []string{"http/1.1"}
	base.GetConfigForClient = func(*tls.ClientHelloInfo) (*tls.Config, error) {
		profile, err := resolve(p.settings.Load())
		config := base.Clone()
		profile.Apply(config)
		return config, err
	}
}

// resolve returns the versions and ciphers that an AAQ's settings stand for.
func resolve(settings *v1alpha1.TLSSecurityProfile) (certs.Profile, error) {
	switch {
	case settings != nil && settings.Custom != nil:
		return certs.CustomProfile(settings.Custom.MinTLSVersion, settings.Custom.Ciphers)
	case settings == nil, settings.Type == "Custom":
		return certs.NamedProfile("")
	default:
		return certs.NamedProfile(settings.Type)
	}
}
