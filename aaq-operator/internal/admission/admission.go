// Package admission answers the API server's webhook calls: it gates new pods, guards the gate and released pods,
// and validates quotas and AAQs. It reads from the API server and keeps no cache, and gating a pod reads nothing.
package admission

import (
	"context"
	"net/http"

	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	"github.com/quintet-operators/quintet/aaq-operator/api/v1alpha1"
	"github.com/quintet-operators/quintet/aaq-operator/internal/counting"
	"github.com/quintet-operators/quintet/shared/review"
)

// +kubebuilder:rbac:groups="",resources=namespaces,verbs=get
// +kubebuilder:rbac:groups=aaq.kubevirt.io,resources=aaqs,verbs=list;watch
// +kubebuilder:rbac:groups=aaq.kubevirt.io,resources=applicationawareresourcequotas;applicationawareclusterresourcequotas,verbs=list
// +kubebuilder:rbac:groups="",namespace=system,resources=resourcequotas,verbs=create
// +kubebuilder:rbac:groups=aaq.kubevirt.io,namespace=system,resources=aaqjobqueueconfigs,verbs=create;watch;delete

// Reviewer decides admission requests of every kind.
type Reviewer struct {
	// Client must read from the API server, not from a cache.
	Client           client.WithWatch
	InstallNamespace string
	// Controller is the user name of the only client that may remove the gate.
	Controller string
	// OpenShift says that cluster quotas may have delegated resources.
	OpenShift bool
}

// Handle decides one request.
func (r *Reviewer) Handle(ctx context.Context, request admission.Request) admission.Response {
	switch request.Kind.Kind {
	case "Pod":
		if request.Operation == admissionv1.Create {
			return answer(ctx, request, gatePod)
		}
		return answer(ctx, request, r.podUpdate)
	case v1alpha1.KindQuota:
		return answer(ctx, request, r.quota)
	case v1alpha1.KindClusterQuota:
		return answer(ctx, request, r.clusterQuota)
	case v1alpha1.KindAAQ:
		return answer(ctx, request, r.aaq)
	default:
		return admission.Denied("this webhook does not review the kind " + request.Kind.Kind)
	}
}

// change is a decoded request. For a creation, before is nil.
type change[T any] struct {
	user          string
	dryRun        bool
	before, after *T
}

func answer[T any](
	ctx context.Context, request admission.Request, decide func(context.Context, change[T]) (admission.Response, error),
) admission.Response {
	c := change[T]{user: request.UserInfo.Username, dryRun: request.DryRun != nil && *request.DryRun, after: new(T)}
	err := review.Decode(request.Object.Raw, c.after)
	if err == nil && request.Operation != admissionv1.Create {
		c.before = new(T)
		err = review.Decode(request.OldObject.Raw, c.before)
	}
	if err != nil {
		return admission.Errored(http.StatusBadRequest, err)
	}
	response, err := decide(ctx, c)
	if err != nil {
		return admission.Errored(http.StatusInternalServerError, err)
	}
	return response
}

func (r *Reviewer) aaq(ctx context.Context, c change[v1alpha1.AAQ]) (admission.Response, error) {
	if _, invalid := counting.Compile(c.after.Spec.Configuration.CountingRules); invalid != nil {
		return admission.Denied("spec.configuration.countingRules" + invalid.Error()), nil //nolint:nilerr // A denial is an answer.
	}
	if c.before != nil {
		return admission.Allowed(""), nil
	}
	var aaqs v1alpha1.AAQList
	if err := r.Client.List(ctx, &aaqs); err != nil {
		return admission.Response{}, err
	}
	for _, other := range aaqs.Items {
		// A namesake gets the API server's own answer. The successor of one that is going waits for it.
		if other.Name != c.after.Name && other.DeletionTimestamp == nil {
			return admission.Denied("only a single AAQ CR instance is allowed"), nil
		}
	}
	return admission.Allowed(""), nil
}
