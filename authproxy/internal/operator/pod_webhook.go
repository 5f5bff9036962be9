package operator

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"net/http"
	"time"

	admissionv1 "k8s.io/api/admission/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/log"
	"sigs.k8s.io/controller-runtime/pkg/manager"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"

	cloudsqlv1 "github.com/quintet-operators/quintet/authproxy/api/v1"
	"github.com/quintet-operators/quintet/authproxy/internal/activity"
	"github.com/quintet-operators/quintet/authproxy/internal/injection"
	"github.com/quintet-operators/quintet/shared/review"
)

// These leave time to answer within the two seconds that the API server waits for a pod, or five where it fails closed.
const lookupTimeout, closedLookupTimeout = 1700 * time.Millisecond, 4500 * time.Millisecond

// PodWebhook adds proxies to new pods.
type PodWebhook struct {
	*Operator
	// FailClosed trusts no cache, and denies a pod when a read fails. Otherwise such a pod gets the proxies
	// that are known to apply.
	FailClosed bool
}

// RegisterPodWebhook serves the pod webhook, at a path for each failure policy.
func (o *Operator) RegisterPodWebhook(mgr manager.Manager) {
	for path, failClosed := range map[string]bool{"/mutate-pods": false, "/mutate-pods-fail-closed": true} {
		mgr.GetWebhookServer().Register(path, review.Server{Handler: PodWebhook{o, failClosed}})
	}
}

// Handle answers one admission request.
func (w PodWebhook) Handle(ctx context.Context, req admission.Request) admission.Response {
	if req.Operation == admissionv1.Update || req.Operation == admissionv1.Delete {
		return admission.Allowed("") // The containers of an existing pod are fixed.
	}
	source, timeout := w.inventory, lookupTimeout
	if w.FailClosed {
		source.Store, timeout = nil, closedLookupTimeout
	}
	// An inherited annotation may tell of a resource that the cache has yet to see.
	if req.Namespace != "" && source.LacksResources(req.Namespace) && !bytes.Contains(req.Object.Raw, []byte(cloudsqlv1.GroupVersion.Group)) {
		return admission.Allowed("")
	}
	pod := &corev1.Pod{}
	if err := review.Decode(req.Object.Raw, pod); err != nil {
		return admission.Errored(http.StatusBadRequest, fmt.Errorf("decoding the pod: %w", err))
	}
	pod.Namespace = cmp.Or(req.Namespace, pod.Namespace)

	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	resources, err := source.Applied(ctx, pod)
	if err == nil {
		return w.inject(pod, resources, ptr.Deref(req.DryRun, false))
	}
	log.FromContext(ctx).Error(err, "Cannot tell for certain which proxies a pod needs",
		"namespace", pod.Namespace, "pod", cmp.Or(pod.Name, pod.GenerateName), "denied", w.FailClosed)
	activity.CountLookupFailure(w.FailClosed)
	if w.FailClosed {
		return admission.Errored(http.StatusServiceUnavailable, fmt.Errorf("cannot tell which Cloud SQL Auth Proxies the pod needs, so try again: %w", err))
	}
	// An error response would deny the pod, which may need no proxy, whatever the failure policy says.
	return w.inject(pod, resources, ptr.Deref(req.DryRun, false)).
		WithWarnings("the pod may lack a Cloud SQL Auth Proxy, or have an outdated one: " + err.Error())
}

func (w PodWebhook) inject(pod *corev1.Pod, resources []*cloudsqlv1.AuthProxyWorkload, dryRun bool) admission.Response {
	if len(resources) == 0 {
		return admission.Allowed("")
	}
	injected, conflict := injection.Inject(pod, resources, w.Settings)
	if conflict != nil {
		w.recorder.Denied(pod, resources, conflict, dryRun)
		return admission.Denied(conflict.Error())
	}
	w.recorder.Injected(pod, resources, dryRun)
	response := admission.Patched("", injection.Patch(pod, injected)...)
	for _, r := range resources {
		if warning := injection.DrainWarning(pod, r); warning != "" {
			response = response.WithWarnings(warning)
		}
	}
	return response
}
