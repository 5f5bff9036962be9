package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/quintet-operators/quintet/extensions/internal/provision"

	"sigs.k8s.io/controller-runtime/pkg/metrics"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/finalizer"
	"sigs.k8s.io/controller-runtime/pkg/manager"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
	"github.com/quintet-operators/quintet/extensions/controllers"
	"github.com/quintet-operators/quintet/extensions/internal/catalog"
	"github.com/quintet-operators/quintet/extensions/internal/catalogsource"
	"github.com/quintet-operators/quintet/extensions/internal/customresource"
	"github.com/quintet-operators/quintet/extensions/internal/engine"
	"github.com/quintet-operators/quintet/extensions/internal/helmrelease"
	"github.com/quintet-operators/quintet/extensions/internal/identity"
	"github.com/quintet-operators/quintet/extensions/internal/imagecache"
	"github.com/quintet-operators/quintet/extensions/internal/registry"
	"github.com/quintet-operators/quintet/extensions/internal/render"
	"github.com/quintet-operators/quintet/extensions/internal/revision"
	"github.com/quintet-operators/quintet/extensions/internal/rollout"
	"github.com/quintet-operators/quintet/extensions/internal/servingcerts"
	"github.com/quintet-operators/quintet/extensions/internal/tracking"
)

// operator holds what the controllers share.
type operator struct {
	*settings
	mgr           manager.Manager
	bundleImages  *imagecache.Cache
	catalogImages *imagecache.Cache
	library       *catalog.Library
	accounts      *identity.Accounts
	revisions     revision.Store
	installed     *tracking.Cache
	engine        *engine.Engine
}

func newOperator(mgr manager.Manager, s *settings) (*operator, error) {
	if err := os.MkdirAll(s.cacheDir, 0o700); err != nil {
		return nil, fmt.Errorf("--cache-dir: %w", err)
	}
	namespace := s.Namespace(stockNamespace)
	own := client.ObjectKey{Namespace: namespace, Name: s.ownAccount}
	op := &operator{
		settings:      s,
		mgr:           mgr,
		bundleImages:  imagecache.ForBundles(filepath.Join(s.cacheDir, "bundles")),
		catalogImages: imagecache.ForCatalogs(filepath.Join(s.cacheDir, "catalogs")),
		accounts:      &identity.Accounts{Config: mgr.GetConfig(), Client: mgr.GetClient(), Default: client.ObjectKey(s.defaultAccount), Operator: own},
		revisions:     revision.Store{Client: mgr.GetClient(), Namespace: cmp.Or(s.systemNamespace, namespace)},
	}
	s.puller.Secrets = registry.PullSecrets{Reader: mgr.GetAPIReader(), Global: client.ObjectKey(s.globalPullSecret), Account: own}
	op.library = &catalog.Library{Puller: &s.puller, Images: op.catalogImages, Dir: s.cacheDir}
	installed, err := tracking.New(mgr, engine.Trim)
	op.installed = installed
	op.engine = engine.New(engine.Cluster{Cache: installed, Live: mgr.GetAPIReader(), Mapper: mgr.GetRESTMapper(), WriterFor: op.accounts.ClientFor})
	return op, err
}

func (op *operator) addCatalogs() error {
	source := &catalogsource.Reconciler{Client: op.mgr.GetClient(), Library: op.library, BaseURL: op.catalogURL()}
	cache := &controllers.ClusterCatalogReconciler{Client: op.mgr.GetClient(), CatalogCache: op.library, CatalogCachePopulator: op.library}
	return errors.Join(source.SetupWithManager(op.mgr), cache.SetupWithManager(op.mgr))
}

func (op *operator) addExtensions() error {
	cached, live := op.mgr.GetClient(), op.mgr.GetAPIReader()
	finalizers := finalizer.NewFinalizers()
	if err := errors.Join(
		finalizers.Register(ocv1.UnpackCacheFinalizer, dropImages{op.bundleImages}),
		finalizers.Register(ocv1.ContentManagerFinalizer, rollout.Uninstaller{Client: cached, Live: live, Namespace: op.revisions.Namespace}),
	); err != nil {
		return err
	}
	resolver := &catalog.Resolver{Reader: cached, Library: op.library, Patience: time.Second}
	dependencies, err := newProvisioner(op.mgr.GetConfig(), cached, live, resolver)
	if err != nil {
		return err
	}
	applier := op.newApplier(op.revisions, live)
	applier.Preflights = []rollout.Preflight{rollout.CRDSafety(live)}
	if op.gates[gatePermissions] {
		applier.Preflights = append(applier.Preflights, rollout.Permissions(op.accounts, live))
	}

	reconciler := &controllers.ClusterExtensionReconciler{Client: cached, ReconcileSteps: controllers.ReconcileSteps{
		controllers.HandleSuspension(),
		controllers.HandleFinalizers(finalizers),
		controllers.RetireDependency(dependencies),
		controllers.MigrateStorage(&rollout.Migrator{
			Revisions: op.revisions,
			Live:      live,
			Releases:  helmrelease.Storage{Reader: live, Namespace: op.revisions.Namespace},
		}),
		controllers.RetrieveRevisionStates(withAccount{op.accounts, &controllers.BoxcutterRevisionStatesGetter{Reader: cached}}),
		controllers.EnforceDeadline(rollout.Rollback{Applier: applier, Stuck: op.engine.Stuck}),
		controllers.ResolveBundle(resolver),
		controllers.SkipUndoneBundle(),
		controllers.AwaitDependencies(dependencies),
		controllers.KeepRollback(),
		controllers.UnpackBundle(&op.puller, op.bundleImages),
		controllers.ApplyBundle(applier),
	}}
	_, err = reconciler.SetupWithManager(op.mgr, controllers.WithOwns(&ocv1.ClusterExtensionRevision{}))
	return errors.Join(err, metrics.Registry.Register(catalog.ResolutionDuration), metrics.Registry.Register(provision.ReviewDuration))
}

func (op *operator) addRevisions() error {
	return (&controllers.ClusterExtensionRevisionReconciler{
		Client:          op.mgr.GetClient(),
		RevisionEngine:  servingcerts.Engine{Engine: op.engine, Live: op.mgr.GetAPIReader(), Accounts: op.accounts, Validity: op.webhookValidity},
		TrackingCache:   op.installed,
		SystemNamespace: op.revisions.Namespace,
		Recorder:        op.mgr.GetEventRecorder("extensions"),
	}).SetupWithManager(op.mgr)
}

func newProvisioner(config *rest.Config, cached client.Client, live client.Reader, resolver *catalog.Resolver) (*provision.Provisioner, error) {
	apis, err := discovery.NewDiscoveryClientForConfig(config)
	return &provision.Provisioner{Client: cached, Live: live, Discovery: apis, Catalogs: resolver}, err
}

func (s *settings) newApplier(revisions revision.Store, live client.Reader) *rollout.Applier {
	return &rollout.Applier{
		Revisions:         revisions,
		Live:              live,
		Certificates:      func(ctx context.Context) (render.CertificateProvider, error) { return s.certificateProvider(ctx, live) },
		AllNamespacesOnly: !s.gates[gateOneWatch],
	}
}

// certificateProvider prefers an issuer that the cluster has, and that no gate turns off, to the built-in one.
// It asks for their CRDs, since a REST mapper still knows a kind that has been uninstalled.
func (s *settings) certificateProvider(ctx context.Context, live client.Reader) (render.CertificateProvider, error) {
	for _, option := range []struct {
		provider  render.CertificateProvider
		gate, crd string
	}{
		{render.CertManager, gateCertManager, "certificates.cert-manager.io"},
		{render.OpenShift, gateOpenShift, "servicecas.operator.openshift.io"},
	} {
		crd := &metav1.PartialObjectMetadata{}
		crd.SetGroupVersionKind(customresource.Definition.WithVersion("v1"))
		if err := live.Get(ctx, client.ObjectKey{Name: option.crd}, crd); s.gates[option.gate] && !apierrors.IsNotFound(err) {
			return option.provider, err
		}
	}
	return render.BuiltIn, nil
}

// withAccount ends an extension's pass early if there is no account to install it with.
type withAccount struct {
	accounts *identity.Accounts
	states   controllers.RevisionStatesGetter
}

func (w withAccount) GetRevisionStates(ctx context.Context, ext *ocv1.ClusterExtension) (*controllers.RevisionStates, error) {
	if _, err := w.accounts.Find(ctx, ext); err != nil {
		return nil, err
	}
	return w.states.GetRevisionStates(ctx, ext)
}
