package bookkeeper

import (
	"cmp"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/quintet-operators/quintet/aaq-operator/internal/counting"
	"github.com/quintet-operators/quintet/aaq-operator/internal/evaluators"
	"github.com/quintet-operators/quintet/aaq-operator/internal/gate"
	"github.com/quintet-operators/quintet/aaq-operator/internal/ledger"
	"github.com/quintet-operators/quintet/aaq-operator/internal/usage"
	"github.com/quintet-operators/quintet/aaq-operator/internal/vm"
)

// facts is all that the price of a pod is made from.
type facts struct {
	pod      *corev1.Pod
	finished bool
	machine  *vm.Price   // Nil unless it is a launcher.
	graceEnd *time.Timer // Nil unless it is terminating.
}

func (f *facts) stopTimer() {
	if f != nil && f.graceEnd != nil {
		f.graceEnd.Stop()
	}
}

// price sums the calculators that match the pod, or else takes the native figure, and applies the rules to that.
func (f *facts) price(quote evaluators.Quote, rules counting.Rules) ledger.Price {
	price := ledger.Price{Usage: quote.Usage, Doubtful: !quote.Current, Unpriced: quote.Problem}
	if f.finished {
		return price
	}
	switch {
	case f.machine != nil:
		price.Usage, price.Unpriced = usage.Sum(quote.Usage, f.machine.Usage), cmp.Or(quote.Problem, f.machine.Unknown)
		if f.machine.Source != nil {
			price.Source = new(entryOf(f.machine.Source, ledger.Price{}))
		}
	case quote.Current && !quote.Matched:
		price.Usage = usage.Native(f.pod)
	}
	// A rule fails the same way every time. A pod that already runs keeps its price, and stops no other.
	if counted, err := rules.Apply(f.pod, price.Usage); err != nil {
		price.Unpriced = cmp.Or(price.Unpriced, err.Error())
	} else {
		price.Usage = counted
	}
	return price
}

func (k *Keeper) setPod(pod *corev1.Pod) { k.with(func(l *ledger.Ledger) { k.record(l, pod) }) }

func (k *Keeper) record(l *ledger.Ledger, pod *corev1.Pod) {
	f := &facts{pod: pod, finished: usage.Finished(pod, time.Now())}
	if f.finished && k.quotes == nil { // Only an evaluator may charge for a finished pod.
		k.forget(l, pod)
		return
	}
	k.pods[pod.UID].stopTimer()
	k.pods[pod.UID] = f
	// A pod that is stuck terminating sends no further event.
	if end, deleted := usage.GraceEnd(pod); deleted && !f.finished {
		f.graceEnd = time.AfterFunc(time.Until(end), func() {
			k.with(func(l *ledger.Ledger) {
				if k.pods[pod.UID] == f {
					k.record(l, pod)
				}
			})
		})
	}
	if k.quotes != nil {
		k.quotes.Set(pod, f.finished, l.Limited(pod.Namespace))
	}
	if instance, isLauncher := vm.InstanceOf(pod); isLauncher && k.countsMachines() && !f.finished {
		k.machines.setLauncher(instance, pod)
		return
	}
	k.machines.removeLauncher(pod.UID)
	k.book(pod.UID)
}

func (k *Keeper) removePod(pod *corev1.Pod) { k.with(func(l *ledger.Ledger) { k.forget(l, pod) }) }

func (k *Keeper) forget(l *ledger.Ledger, pod *corev1.Pod) {
	k.machines.removeLauncher(pod.UID)
	if k.quotes != nil {
		k.quotes.Remove(pod)
	}
	k.pods[pod.UID].stopTimer()
	delete(k.pods, pod.UID)
	l.RemovePod(pod.UID)
}

func (k *Keeper) setMachinePrice(uid types.UID, price vm.Price) {
	k.pods[uid].machine = &price
	k.book(uid)
}

// book enters a pod in the ledger at its present price. The lock must be held.
func (k *Keeper) book(uid types.UID) {
	f := k.pods[uid]
	if f == nil {
		return
	}
	quote := evaluators.Quote{Current: true}
	if k.quotes != nil {
		quote = k.quotes.Of(f.pod)
	}
	entry := entryOf(f.pod, f.price(quote, k.Rules))
	if f.finished && entry.State != ledger.Released {
		entry.State = ledger.Idle
	}
	k.ledger.SetPod(entry)
}

func entryOf(pod *corev1.Pod, price ledger.Price) ledger.Pod {
	return ledger.Pod{
		NamespacedName: client.ObjectKeyFromObject(pod), UID: pod.UID, Version: pod.ResourceVersion, State: stateOf(pod),
		Priority: ptr.Deref(pod.Spec.Priority, 0), Created: pod.CreationTimestamp.Time,
		Traits: usage.TraitsOf(pod), Labels: pod.Labels, Price: price,
	}
}

func stateOf(pod *corev1.Pod) ledger.State {
	switch {
	case len(pod.Spec.SchedulingGates) == 0:
		return ledger.Released
	case !gate.On(pod) || pod.DeletionTimestamp != nil:
		return ledger.Idle
	case len(pod.Spec.SchedulingGates) > 1:
		return ledger.Shared
	default:
		return ledger.Candidate
	}
}
