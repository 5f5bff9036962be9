package startup

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"runtime"
	"runtime/debug"
	"sync/atomic"

	"github.com/spf13/pflag"
	coordination "k8s.io/client-go/kubernetes/typed/coordination/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/healthz"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	"github.com/quintet-operators/quintet/shared/informer"
)

// Options are the settings of every operator. Values set before AddFlags are the flags' defaults.
type Options struct {
	Connection
	Logging Logging
	// MetricsAddress and HealthAddress default to :8080 and :8081.
	MetricsAddress string
	HealthAddress  string
	PprofAddress   string
	LeaderElect    bool
	Predecessor    Predecessor

	lease *lease
}

// AddFlags declares the common flags.
func (o *Options) AddFlags(flags *pflag.FlagSet) {
	o.Connection.AddFlags(flags)
	o.Logging.AddFlags(flags)
	flags.StringVar(&o.MetricsAddress, "metrics-bind-address", cmp.Or(o.MetricsAddress, ":8080"), "Address of /metrics. 0 turns it off.")
	flags.StringVar(&o.HealthAddress, "health-probe-bind-address", cmp.Or(o.HealthAddress, ":8081"), "Address of /healthz and /readyz. 0 turns them off.")
	flags.StringVar(&o.PprofAddress, "pprof-bind-address", o.PprofAddress, "Address of Go's profiler. Off by default.")
	flags.BoolVar(&o.LeaderElect, "leader-elect", o.LeaderElect, "Run the controllers in one replica at a time, chosen by a Lease.")
}

// Start turns logging on and returns the client configuration. A command calls it first.
func (o *Options) Start() (*rest.Config, error) {
	if _, err := o.Logging.Start(os.Stderr); err != nil {
		return nil, err
	}
	if o.PprofAddress == "" {
		runtime.MemProfileRate = 0 // Samples that nobody can read would take 1.5 MiB.
	}
	return o.Config()
}

// CollectSooner halves the garbage that Go lets gather, unless GOGC is set. It suits a heap that is large and changes little.
func CollectSooner() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}
}

// NewManager returns a manager with the flags' listeners and leader election. The
// caller gives the scheme, the lease's name and whatever else is its own.
//
// Cached objects lose their managed fields, unless the caller sets a transform.
// /readyz passes once the caches are filled. The process must end when the manager
// does, because another replica then leads.
func (o *Options) NewManager(config *rest.Config, options manager.Options) (manager.Manager, error) {
	options.Metrics.BindAddress = o.MetricsAddress
	options.HealthProbeBindAddress = o.HealthAddress
	options.PprofBindAddress = o.PprofAddress
	options.LeaderElection = o.LeaderElect
	namespace := cmp.Or(options.LeaderElectionNamespace, o.Namespace("default"))
	if o.LeaderElect {
		lease, err := newLease(config, namespace, options.LeaderElectionID)
		if err != nil {
			return nil, err
		}
		o.lease, options.LeaderElectionResourceLockInterface = lease, lease
		options.Logger = log.Log.WithSink(orderlyStop{cmp.Or(options.Logger.GetSink(), log.Log.GetSink())})
	}
	if options.Cache.DefaultTransform == nil {
		options.Cache.DefaultTransform = cache.TransformStripManagedFields()
	}
	options.Cache.NewInformer = informer.Draining(options.Cache.NewInformer)
	mgr, err := manager.New(config, options)
	if err != nil {
		return nil, fmt.Errorf("setting up the manager: %w", err)
	}
	if o.LeaderElect {
		mgr = handingOver{Manager: mgr, lease: o.lease.Interface}
	}
	if o.LeaderElect && len(o.Predecessor.Leases) > 0 {
		leases, err := coordination.NewForConfig(config)
		o.lease.predecessors = &predecessors{Predecessor: o.Predecessor, client: leases, own: namespace}
		if err := errors.Join(err, mgr.Add(o.lease.predecessors)); err != nil {
			return nil, err
		}
	}
	caches := &cachesFilled{}
	err = errors.Join(
		mgr.Add(caches),
		mgr.AddReadyzCheck("caches", caches.check),
		mgr.AddHealthzCheck("ping", healthz.Ping),
	)
	log.Log.Info("Starting", "version", version, "apiServer", config.Host)
	return mgr, err
}

// cachesFilled relies on the manager, which starts it only after the caches have synced.
type cachesFilled struct{ started atomic.Bool }

func (*cachesFilled) NeedLeaderElection() bool { return false }

func (c *cachesFilled) Start(context.Context) error {
	c.started.Store(true)
	return nil
}

func (c *cachesFilled) check(*http.Request) error {
	if !c.started.Load() {
		return errors.New("the caches are not filled yet")
	}
	return nil
}
