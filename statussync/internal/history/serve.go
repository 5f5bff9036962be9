package history

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"time"

	"k8s.io/apimachinery/pkg/fields"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"

	"github.com/quintet-operators/quintet/shared/metric"
	"github.com/quintet-operators/quintet/shared/scheme"
	"github.com/quintet-operators/quintet/statussync/internal/history/access"
	"github.com/quintet-operators/quintet/statussync/internal/history/server"
	"github.com/quintet-operators/quintet/statussync/internal/history/store"
)

const (
	defaultNamespace = "open-cluster-management"
	leaderLease      = "statussync-history.quintet"
)

// Serve runs the server until the context ends.
func Serve(ctx context.Context, o *Options) (err error) {
	if err := o.validate(); err != nil {
		return err
	}
	config, err := o.Start()
	if err != nil {
		return err
	}
	core, err := corev1client.NewForConfig(config)
	if err != nil {
		return err
	}
	hub, err := o.newHub(ctx, config, core)
	if err != nil {
		return err
	}
	mgr, database, err := o.newManager(ctx, config, core)
	if err != nil {
		return err
	}
	defer func() { err = errors.Join(err, database.close()) }()
	listener, err := o.listen(ctx, mgr)
	if err != nil {
		return err
	}
	api := server.New(database.current.Load, hub, o.QueryTimeout)
	err = errors.Join(metrics.Registry.Register(api), o.addDatabase(mgr, database), mgr.Add(&manager.Server{
		Name:     "compliance history",
		Listener: listener,
		Server: &http.Server{
			Handler:           api,
			ReadHeaderTimeout: 10 * time.Second,
			ReadTimeout:       time.Minute,
			IdleTimeout:       2 * time.Minute,
			MaxHeaderBytes:    128 << 10,
		},
		ShutdownTimeout: new(10 * time.Second),
	}))
	if err != nil {
		return err
	}
	return mgr.Start(ctx)
}

func (o *Options) newHub(ctx context.Context, config *rest.Config, core corev1client.ConfigMapsGetter) (*access.Hub, error) {
	switch {
	case !o.ClientCertificates:
		return access.NewHub(config, nil)
	case o.ClientCAFile == "":
		return access.NewHub(config, access.PublishedCA(core))
	}
	ca := access.FileCA(o.ClientCAFile)
	if _, err := ca(ctx); err != nil {
		return nil, fmt.Errorf("read --client-ca-file: %w", err)
	}
	return access.NewHub(config, ca)
}

// newManager also returns the database's keeper, whose source may be a Secret in the manager's cache.
func (o *Options) newManager(ctx context.Context, config *rest.Config, core corev1client.SecretsGetter) (manager.Manager, *keeper, error) {
	secret, err := o.databaseSecret(ctx, core)
	if err != nil {
		return nil, nil, err
	}
	options := manager.Options{Scheme: scheme.New(), LeaderElectionID: leaderLease}
	if secret.Name != "" { // Nothing else is cached.
		options.Cache.DefaultNamespaces = map[string]cache.Config{secret.Namespace: {FieldSelector: fields.OneTermEqualSelector("metadata.name", secret.Name)}}
	}
	mgr, err := o.NewManager(config, options)
	if err != nil {
		return nil, nil, err
	}
	if secret.Name != "" {
		return mgr, &keeper{source: followSecret(mgr.GetClient(), secret)}, nil
	}
	source := store.Source{Location: cmp.Or(o.Database, defaultFile)}
	if err := source.Validate(); err != nil {
		return nil, nil, err
	}
	database := &keeper{source: func(context.Context) (store.Source, error) { return source, nil }}
	if source.IsFile() { // A server may come up later, but a wrong path stays wrong.
		err = database.tend(ctx)
	}
	return mgr, database, err
}

var (
	databaseUp = metric.Declare("statussync_history_database_up", "1 while the database is open and answers. A full disk shows as 500s instead.")
	pruned     = metric.Declare("statussync_history_pruned_events_total", "Events that retention has deleted.")
)

func (o *Options) addDatabase(mgr manager.Manager, database *keeper) error {
	open := databaseUp.Reading(func() float64 {
		if database.current.Load() == nil {
			return 0
		}
		return 1
	})
	deleted := pruned.Counter()
	err := errors.Join(mgr.Add(database), mgr.AddReadyzCheck("database", database.ready), metrics.Registry.Register(open), metrics.Registry.Register(deleted))
	if err != nil || o.Retention == 0 {
		return err
	}
	return mgr.Add(&retention{period: time.Duration(o.Retention), database: database.current.Load, deleted: deleted})
}
