// Package bookkeeper keeps the ledger in step with the cluster, and releases the pods that the ledger admits.
package bookkeeper

import (
	"context"
	"errors"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/record"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/metrics"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/counting"
	"github.com/quintet-operators/quintet/aaq-operator/internal/evaluators"
	"github.com/quintet-operators/quintet/aaq-operator/internal/ledger"
	"github.com/quintet-operators/quintet/aaq-operator/internal/vm"
)

// +kubebuilder:rbac:groups="",resources=pods,verbs=get;list;watch;patch
// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get;list;watch
// +kubebuilder:rbac:groups="",resources=events,verbs=create;patch
// +kubebuilder:rbac:groups=aaq.kubevirt.io,resources=aaqs,verbs=list;watch
// +kubebuilder:rbac:groups=aaq.kubevirt.io,resources=applicationawareresourcequotas;applicationawareclusterresourcequotas,verbs=get;list;watch
// +kubebuilder:rbac:groups=coordination.k8s.io,namespace=system,resources=leases,verbs=get;create;update

const firstQuotesTimeout = 10 * time.Second

// Options say what a Keeper counts.
type Options struct {
	InstallNamespace string
	ClusterQuotas    bool
	VMIMode          v1alpha1.VmiCalcConfigName
	Rules            counting.Rules
	// Evaluators is nil if there are no sidecars.
	Evaluators *evaluators.Panel
	// Settings, if set, is the operator's digest of these options. Nothing is released while the AAQ has another.
	Settings string
	// SafelyLeads reports whether no other replica can lead before a write has timed out.
	SafelyLeads func() bool
}

// Keeper owns the ledger. It runs on the leader only, and starts to watch pods only once it leads, so that its
// books hold every release of the leader before it.
type Keeper struct {
	Options

	cache  cache.Cache
	live   client.Reader
	writer client.Client
	events record.EventRecorder

	notices *notices
	quotes  *evaluators.Quotes // Nil if there are no sidecars.
	growing sync.Map           // The UIDs of the requests for growth that have been taken up.

	loaded chan struct{} // Closed once the ledger holds the whole cluster.
	due    chan struct{}
	slots  *slots
	calm   *rate.Limiter // Each release takes a token.

	mu          sync.Mutex
	ledger      *ledger.Ledger
	pods        map[types.UID]*facts
	machines    machines
	subscribers []func(ledger.QuotaID)
}

// Add returns a Keeper that runs with the manager, whose cache must have been made with [Options.CacheOptions] and
// whose scheme must have the kinds of [vm.AddToScheme].
func Add(mgr manager.Manager, events record.EventRecorder, options Options) (*Keeper, error) {
	impatient := *mgr.GetHTTPClient()
	impatient.Timeout = writeTimeout // Each request then tells the API server to give up too.
	writer, err := client.New(mgr.GetConfig(), client.Options{Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: &impatient})
	if err != nil {
		return nil, err
	}
	k := &Keeper{
		Options: options,
		cache:   mgr.GetCache(), live: mgr.GetAPIReader(), writer: writer, events: events,
		loaded: make(chan struct{}), due: make(chan struct{}, 1), slots: newSlots(),
		calm:   rate.NewLimiter(calmReleases, calmReleases),
		ledger: ledger.New(), pods: map[types.UID]*facts{}, notices: newNotices(mgr.GetClient()),
	}
	k.machines = newMachines(vm.Pricing{Mode: options.VMIMode}, k.setMachinePrice)
	if options.Evaluators != nil {
		k.quotes = evaluators.NewQuotes(options.Evaluators, func(uid types.UID) { k.with(func(*ledger.Ledger) { k.book(uid) }) })
	}
	return k, errors.Join(mgr.Add(k), metrics.Registry.Register(collector{k}))
}

// Start loads the ledger and then releases pods until ctx ends.
func (k *Keeper) Start(ctx context.Context) error {
	ctx = log.IntoContext(ctx, log.Log.WithName("bookkeeper"))
	if err := k.load(ctx); err != nil {
		if ctx.Err() != nil {
			return nil //nolint:nilerr // A shutdown during loading is no failure.
		}
		return err
	}
	close(k.loaded)
	log.FromContext(ctx).Info("The ledger is loaded")
	go k.notices.run(ctx)
	k.admit(ctx)
	return nil
}

func (k *Keeper) load(ctx context.Context) error {
	if k.quotes == nil {
		return k.follow(ctx)
	}
	if err := k.Evaluators.Await(ctx); err != nil {
		return err
	}
	if err := k.follow(ctx); err != nil {
		return err
	}
	go k.quotes.Run(ctx) // Only now does each pod have all of its neighbours.
	// Waiting pods keep their order if all have a price. The ledger is safe without, so one slow price is not waited for.
	for end := time.Now().Add(firstQuotesTimeout); k.quotes.Outstanding() && time.Now().Before(end) && ctx.Err() == nil; {
		sleep(ctx, gatherFor)
	}
	return ctx.Err()
}

// Leading reports whether this replica leads and has loaded its ledger.
func (k *Keeper) Leading() bool {
	select {
	case <-k.loaded:
		return true
	default:
		return false
	}
}

// Report returns the usage of a quota, waiting for the ledger to load. If the ledger has yet to see this revision of
// the quota, there is none, and [Keeper.Changes] tells when it has.
func (k *Keeper) Report(ctx context.Context, quota client.Object) (report ledger.Report, counted bool) {
	select {
	case <-k.loaded:
		k.with(func(l *ledger.Ledger) { report, counted = l.Report(revisionOf(quota)) })
	case <-ctx.Done():
	}
	return report, counted
}

// Changes is a source of requests for the namespace quotas, or else the cluster quotas, whose usage has changed.
func (k *Keeper) Changes(namespaced bool) source.Source {
	return source.Func(func(_ context.Context, queue workqueue.TypedRateLimitingInterface[reconcile.Request]) error {
		k.mu.Lock()
		defer k.mu.Unlock()
		k.subscribers = append(k.subscribers, func(id ledger.QuotaID) {
			if namespaced == (id.Namespace != "") {
				queue.Add(reconcile.Request{NamespacedName: id})
			}
		})
		return nil
	})
}

// with runs a function on the ledger, and passes on whatever that has changed.
func (k *Keeper) with(use func(*ledger.Ledger)) {
	k.mu.Lock()
	defer k.mu.Unlock()
	use(k.ledger)
	news := k.ledger.TakeNews()
	for _, alarm := range news.Alarms {
		time.AfterFunc(time.Until(alarm.At), func() { k.with(func(l *ledger.Ledger) { l.Ring(alarm) }) })
	}
	for _, namespace := range news.Limited {
		if k.quotes != nil {
			k.quotes.Want(namespace)
		}
	}
	for _, id := range news.Changed {
		for _, notify := range k.subscribers {
			notify(id)
		}
	}
	if k.ledger.Due() > 0 {
		signal(k.due)
	}
}

func signal(to chan<- struct{}) {
	select {
	case to <- struct{}{}:
	default:
	}
}
