package bookkeeper

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quintet-operators/quintet/aaq-operator/internal/gate"
	"github.com/quintet-operators/quintet/aaq-operator/internal/ledger"
	"github.com/quintet-operators/quintet/shared/apierror"
)

const (
	readTimeout = 30 * time.Second
	// writeTimeout is short, because a leader that stops keeps its lease until its releases have ended.
	writeTimeout = 5 * time.Second
	// serverTimeout is how long the API server may go on with a request whose answer was lost.
	serverTimeout = time.Minute
	// maxTimeouts in a row suggest a webhook that hangs, which no further try would get past.
	maxTimeouts = 3

	firstRetry = 500 * time.Millisecond
	lastRetry  = 30 * time.Second

	reasonReleaseFailed = "ReleaseFailed"
)

// errLeaseLapsed stops a leader that was frozen or cut off from handing out room that its successor hands out too.
var errLeaseLapsed = errors.New("the Lease has not been renewed in time")

var errNotSent = errors.New("the release is called off")

// release removes the gate of a confirmed pod. Its share is given up only if the gate is certainly still there.
func (k *Keeper) release(ctx context.Context, pod ledger.Pod) {
	logger := log.FromContext(ctx).WithValues("pod", pod.NamespacedName)
	var lastUnanswered time.Time
	defer func() {
		if ctx.Err() != nil { // The next leader must not count while the API server may still be at work.
			time.Sleep(time.Until(lastUnanswered.Add(writeTimeout)))
		}
	}()
	for delay, timeouts := firstRetry, 0; k.releasing(pod); delay = min(2*delay, lastRetry) {
		err := k.removeGate(ctx, pod, lastUnanswered.IsZero())
		if timeouts++; !timedOut(err) {
			timeouts = 0
		}
		switch {
		case err == nil:
			logger.V(2).Info("Released")
			k.calm.Allow()
			waitSeconds.Observe(time.Since(pod.Created).Seconds())
			return
		case errors.Is(err, errNotSent):
			return
		case apierrors.IsConflict(err), apierrors.IsNotFound(err): // The watch brings the version that settles it.
		case errors.Is(err, errLeaseLapsed):
			logger.Error(err, "A release is put off")
		case !apierror.Refused(err):
			lastUnanswered = time.Now()
			logger.Error(err, "A release may have failed, and is tried again")
			if timeouts >= maxTimeouts && sleep(ctx, serverTimeout) && k.unchanged(ctx, pod) {
				k.suspend(pod, err)
				return
			}
		case time.Since(lastUnanswered) > serverTimeout && k.unchanged(ctx, pod):
			k.suspend(pod, err)
			return
		}
		if !sleep(ctx, delay) {
			return
		}
	}
}

// suspend gives the pod's room to others, and has it judged again later.
func (k *Keeper) suspend(pod ledger.Pod, cause error) {
	k.events.Eventf(referenceTo(pod), corev1.EventTypeWarning, reasonReleaseFailed, "The pod fits, but its gate cannot be removed: %v", cause)
	k.with(func(l *ledger.Ledger) { l.Suspend(pod) })
	time.AfterFunc(lastRetry, func() { k.with(func(l *ledger.Ledger) { l.Resume(pod.UID) }) })
}

func (k *Keeper) releasing(pod ledger.Pod) (releasing bool) {
	k.with(func(l *ledger.Ledger) { releasing = l.Releasing(pod) })
	return releasing
}

// removeGate waits for a slot, which in a burst takes seconds, and then sends the request if its grounds still hold.
func (k *Keeper) removeGate(ctx context.Context, pod ledger.Pod, recallable bool) error {
	giveBack := k.slots.take(pod.Namespace)
	defer giveBack()
	var recalled bool
	k.with(func(l *ledger.Ledger) { recalled = recallable && l.Recall(pod) })
	if recalled || ctx.Err() != nil {
		return errNotSent
	}
	// A shutdown must not cut the request off: the next leader has to find it either done or not.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), writeTimeout)
	defer cancel()
	if !k.SafelyLeads() {
		return errLeaseLapsed
	}
	return gate.Remove(ctx, k.writer, pod.NamespacedName, pod.Version)
}

// unchanged asks the API server whether the pod is still the version that was judged.
func (k *Keeper) unchanged(ctx context.Context, pod ledger.Pod) bool {
	ctx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	var live corev1.Pod
	return k.live.Get(ctx, pod.NamespacedName, &live) == nil && live.ResourceVersion == pod.Version
}

func timedOut(err error) bool {
	return errors.Is(err, context.DeadlineExceeded) || apierrors.IsTimeout(err)
}

func referenceTo(pod ledger.Pod) *corev1.Pod {
	return &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Namespace: pod.Namespace, Name: pod.Name, UID: pod.UID}}
}

// calmReleases is how many releases a second do not yet count as a burst.
const calmReleases = 20

// Bursting reports whether pods are being released so fast that any status is out of date once written.
func (k *Keeper) Bursting() bool { return k.calm.Tokens() < calmReleases/2 }
