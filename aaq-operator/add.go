// Package aaq_operator is the operator of Application Aware Quota. For an AAQ it installs and maintains the webhook
// server, the quota controller and their certificates. [Add] runs it in a manager.
package aaq_operator

import (
	"context"
	"fmt"
	"os"
	"time"

	registration "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/cache"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/controller"
	"sigs.k8s.io/controller-runtime/pkg/handler"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
	"sigs.k8s.io/controller-runtime/pkg/source"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/foreign"
	"github.com/quintet-operators/quintet/aaq-operator/internal/manifest"
	"github.com/quintet-operators/quintet/shared/informer"
	"github.com/quintet-operators/quintet/shared/scheme"
)

// +kubebuilder:rbac:groups=aaq.kubevirt.io,resources=aaqs,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=aaq.kubevirt.io,resources=aaqs/status,verbs=update
// +kubebuilder:rbac:groups=apiextensions.k8s.io,resources=customresourcedefinitions,verbs=list;watch;create
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,verbs=list;watch;create
// +kubebuilder:rbac:groups=admissionregistration.k8s.io,resources=mutatingwebhookconfigurations;validatingwebhookconfigurations,verbs=get;patch;delete,resourceNames=gating-mutator;aaq-validator
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles;clusterrolebindings,verbs=list;watch;create;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,resources=clusterroles;clusterrolebindings,verbs=get;patch,resourceNames=aaq-server;aaq-controller;aaq-view
// +kubebuilder:rbac:groups=aaq.kubevirt.io,resources=applicationawareappliedclusterresourcequotas,verbs=get
// +kubebuilder:rbac:groups=scheduling.k8s.io,resources=priorityclasses,verbs=get
// +kubebuilder:rbac:groups=events.k8s.io,resources=events,verbs=create;patch
// +kubebuilder:rbac:groups="",namespace=system,resources=configmaps;secrets;serviceaccounts;services,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=apps,namespace=system,resources=deployments,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=policy,namespace=system,resources=poddisruptionbudgets,verbs=get;list;watch;create;patch;delete
// +kubebuilder:rbac:groups=rbac.authorization.k8s.io,namespace=system,resources=roles;rolebindings,verbs=get;list;watch;create;patch;delete

const (
	eventSource = "operator-controller"
	passTimeout = 5 * time.Minute
	firstRetry  = 100 * time.Millisecond
)

// Add registers the operator's controller and certificate manager, and the kinds that they use, with a manager.
// It takes its settings from the environment, and fails if one of them is invalid.
func Add(mgr manager.Manager) error {
	r, err := NewReconciler(mgr)
	if err != nil {
		return err
	}
	c, err := controller.New("aaq-operator-controller", mgr, controller.Options{
		Reconciler:            r,
		ReconciliationTimeout: passTimeout,
		// Certificates run out, so even a failing pass has to come round.
		RateLimiter: workqueue.NewTypedItemExponentialFailureRateLimiter[reconcile.Request](firstRetry, passInterval),
	})
	if err != nil {
		return err
	}
	r.SetController(c)
	return r.watchErr
}

// NewReconciler returns the reconciler of [Add], for a program that calls it itself or gives it a controller of its
// own. It reads from the API server, so it works before the manager has started.
func NewReconciler(mgr manager.Manager) (*ReconcileAAQ, error) {
	settings, err := settingsFrom(os.Getenv)
	if err != nil {
		return nil, err
	}
	scheme.Add(mgr.GetScheme(), v1alpha1.AddToScheme, foreign.AddToScheme)
	certificates, err := newCertManager(mgr, settings.Namespace)
	if err != nil {
		return nil, err
	}
	kinds, err := discovery.NewDiscoveryClientForConfigAndClient(mgr.GetConfig(), mgr.GetHTTPClient())
	if err != nil {
		return nil, err
	}
	return &ReconcileAAQ{
		settings: settings, manager: mgr, client: certificates.client, discovery: kinds.RESTClient(),
		events: certificates.events, certificates: certificates, inOrder: map[objectID]fingerprint{},
	}, nil
}

// SetController has a controller start a pass whenever an AAQ or an installed object changes. If that fails,
// Reconcile returns the error.
func (r *ReconcileAAQ) SetController(controller controller.Controller) {
	if r.manager != nil {
		r.watchErr = r.watch(r.manager, controller)
	}
}

// newLiveClient returns a client without a cache. A pass reads two dozen objects a minute, and decides deletions
// and the issue of keys from them.
func newLiveClient(mgr manager.Manager) (client.Client, error) {
	return client.New(mgr.GetConfig(), client.Options{
		Scheme: scheme.New(v1alpha1.AddToScheme, foreign.AddToScheme), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
	})
}

// watch starts a pass when an AAQ or an installed object changes. Of the latter only metadata is held, in a cache
// of its own, so that the manager's needs no settings.
func (r *ReconcileAAQ) watch(mgr manager.Manager, c controller.Controller) error {
	installed, err := cache.New(mgr.GetConfig(), cache.Options{
		Scheme: mgr.GetScheme(), Mapper: mgr.GetRESTMapper(), HTTPClient: mgr.GetHTTPClient(),
		DefaultNamespaces:    map[string]cache.Config{r.settings.Namespace: {}},
		DefaultLabelSelector: labels.SelectorFromSet(labels.Set{manifest.ManagedByLabel: manifest.Operator}),
		DefaultTransform:     cache.TransformStripManagedFields(),
		NewInformer:          informer.Draining(nil),
	})
	if err != nil {
		return err
	}
	if err := mgr.Add(installed); err != nil {
		return err
	}
	everyAAQ := handler.EnqueueRequestsFromMapFunc(func(ctx context.Context, _ client.Object) (requests []reconcile.Request) {
		var aaqs v1alpha1.AAQList
		if err := mgr.GetCache().List(ctx, &aaqs); err != nil {
			log.FromContext(ctx).Error(err, "Cannot list AAQs")
		}
		for _, aaq := range aaqs.Items {
			requests = append(requests, reconcile.Request{NamespacedName: client.ObjectKey{Name: aaq.Name}})
		}
		return requests
	})
	for _, kind := range r.installedKinds() {
		object := &metav1.PartialObjectMetadata{}
		object.SetGroupVersionKind(kind)
		if err := c.Watch(source.Kind[client.Object](installed, object, everyAAQ)); err != nil {
			return fmt.Errorf("watching %ss: %w", kind.Kind, err)
		}
	}
	return c.Watch(source.Kind[client.Object](mgr.GetCache(), &v1alpha1.AAQ{}, everyAAQ))
}

func (r *ReconcileAAQ) installedKinds() []schema.GroupVersionKind {
	core, rbac := corev1.SchemeGroupVersion, rbacv1.SchemeGroupVersion
	kinds := []schema.GroupVersionKind{
		core.WithKind("ConfigMap"), core.WithKind("Secret"), core.WithKind("Service"), core.WithKind("ServiceAccount"),
		rbac.WithKind("Role"), rbac.WithKind("RoleBinding"),
		appsv1.SchemeGroupVersion.WithKind("Deployment"), policyv1.SchemeGroupVersion.WithKind("PodDisruptionBudget"),
		registration.SchemeGroupVersion.WithKind("MutatingWebhookConfiguration"),
		registration.SchemeGroupVersion.WithKind("ValidatingWebhookConfiguration"),
	}
	if r.settings.ClusterResources {
		kinds = append(kinds, rbac.WithKind("ClusterRole"), rbac.WithKind("ClusterRoleBinding"),
			apiextensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"))
	}
	return kinds
}
