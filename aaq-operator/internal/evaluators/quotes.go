package evaluators

import (
	"context"
	"encoding/json"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"

	"github.com/quintet-operators/quintet/aaq-operator/internal/evaluate"
	"github.com/quintet-operators/quintet/aaq-operator/internal/gate"
	"github.com/quintet-operators/quintet/aaq-operator/internal/usage"
)

const (
	// An evaluator may hang on some pods for a minute. Those of one namespace must leave askers for the others.
	askers              = 32
	firstsPerNamespace  = 8
	retriesPerNamespace = 2

	firstRetry = 500 * time.Millisecond
	lastRetry  = 15 * time.Second
	// Each new problem is an event, and an evaluator's may differ every time.
	maxProblems = 5

	// A price may depend on the pod's neighbours, so a change has its whole namespace asked about again. Each request
	// holds that namespace too, so such reviews are rationed: they take a tenth of the time at most.
	reviewDelay  = 5 * time.Second
	reviewRation = 10
	// A review is put off once it has lost this long to failures, since all namespaces take turns at one worker.
	reviewPatience = time.Second
)

// Quote is what the evaluators last said of a pod.
type Quote struct {
	Answer

	// Current is false if they have not answered since the pod last changed. Problem then says why, if they were asked.
	Current bool
	Problem string
}

// Quotes keeps a quote for each pod. Its methods do not block, and are safe for concurrent use.
type Quotes struct {
	panel   *Panel
	changed func(types.UID)
	urgent  workqueue.TypedRateLimitingInterface[*subject]
	reviews workqueue.TypedDelayingInterface[string]

	mu         sync.Mutex
	namespaces map[string]*neighbourhood
}

type neighbourhood struct {
	pods            map[types.UID]*subject
	wanted          bool // Pods under no quota are never asked about.
	reviewTook      time.Duration
	firsts, retries lane
}

// lane is the askers at work on one kind of question in one namespace, and the questions that wait for them.
type lane struct {
	askers int
	parked []*subject
}

// subject is one description of one pod. A new description is a new subject, so that a late answer cannot pass for its own.
type subject struct {
	pod      *corev1.Pod
	encode   func() ([]byte, error)
	finished bool
	quote    Quote
	problems int
	inLane   bool
}

// NewQuotes returns Quotes that call changed, with no lock held, whenever a pod has a new quote.
func NewQuotes(panel *Panel, changed func(types.UID)) *Quotes {
	return &Quotes{
		panel: panel, changed: changed, namespaces: map[string]*neighbourhood{},
		urgent:  workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[*subject](firstRetry, lastRetry)),
		reviews: workqueue.NewTypedDelayingQueue[string](),
	}
}

// Set records a version of a pod. Wanted says whether its namespace is under a quota.
func (q *Quotes) Set(pod *corev1.Pod, finished, wanted bool) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := q.namespaces[pod.Namespace]
	if n == nil {
		n = &neighbourhood{pods: map[types.UID]*subject{}}
		q.namespaces[pod.Namespace] = n
	}
	s := n.pods[pod.UID]
	if s == nil || s.finished != finished || !usage.SameDescription(s.pod, pod) ||
		!maps.EqualFunc(usage.Native(s.pod), usage.Native(pod), resource.Quantity.Equal) {
		fresh := &subject{finished: finished}
		if s != nil {
			fresh.quote.Answer = s.quote.Answer
		}
		s, n.pods[pod.UID] = fresh, fresh
	}
	s.pod, s.encode = pod, sync.OnceValues(func() ([]byte, error) { return json.Marshal(pod) })
	if n.wanted = wanted; wanted && !s.quote.Current && s.quote.Problem == "" {
		q.urgent.Add(s)
	}
	q.reviewLater(pod.Namespace, n)
}

// Remove forgets a pod.
func (q *Quotes) Remove(pod *corev1.Pod) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := q.namespaces[pod.Namespace]; n != nil {
		if delete(n.pods, pod.UID); len(n.pods) == 0 {
			delete(q.namespaces, pod.Namespace)
		}
		q.reviewLater(pod.Namespace, n)
	}
}

// Want says that a namespace has come under a quota.
func (q *Quotes) Want(namespace string) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := q.namespaces[namespace]; n != nil && !n.wanted {
		n.wanted = true
		for _, s := range n.pods {
			q.urgent.Add(s)
		}
	}
}

// Of returns the quote of a pod.
func (q *Quotes) Of(pod *corev1.Pod) Quote {
	q.mu.Lock()
	defer q.mu.Unlock()
	if n := q.namespaces[pod.Namespace]; n != nil && n.pods[pod.UID] != nil {
		return n.pods[pod.UID].quote
	}
	return Quote{}
}

// Outstanding reports whether any wanted pod has yet to be asked about. It looks at every pod.
func (q *Quotes) Outstanding() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, n := range q.namespaces {
		for _, s := range n.pods {
			if n.wanted && !s.quote.Current && s.quote.Problem == "" {
				return true
			}
		}
	}
	return false
}

// Ask prices a pod as given, among its present neighbours. Nothing is recorded.
func (q *Quotes) Ask(ctx context.Context, pod *corev1.Pod) (Answer, error) {
	var neighbours []func() ([]byte, error)
	q.mu.Lock()
	if n := q.namespaces[pod.Namespace]; n != nil {
		for _, uid := range slices.Sorted(maps.Keys(n.pods)) {
			if uid != pod.UID {
				neighbours = append(neighbours, n.pods[uid].encode)
			}
		}
	}
	q.mu.Unlock()

	released := *pod
	released.Spec.SchedulingGates = slices.DeleteFunc(slices.Clone(pod.Spec.SchedulingGates),
		func(g corev1.PodSchedulingGate) bool { return g.Name == gate.Name })
	var pods []*evaluate.Pod
	for _, encode := range append(neighbours,
		func() ([]byte, error) { return json.Marshal(pod) }, func() ([]byte, error) { return json.Marshal(&released) }) {
		text, err := encode()
		if err != nil {
			return Answer{}, err
		}
		pods = append(pods, &evaluate.Pod{PodJson: text})
	}
	return q.panel.Ask(ctx, &evaluate.PodUsageRequest{Pod: pods[len(pods)-1], PodsState: pods[:len(pods)-1]})
}

// Run asks the evaluators until ctx ends.
func (q *Quotes) Run(ctx context.Context) {
	var workers sync.WaitGroup
	for range askers {
		workers.Go(func() { work(q.urgent, func(s *subject) { q.takeTurn(ctx, s) }) })
	}
	workers.Go(func() { work(q.reviews, func(namespace string) { q.review(ctx, namespace) }) })
	<-ctx.Done()
	q.urgent.ShutDown()
	q.reviews.ShutDown()
	workers.Wait()
	q.panel.Close()
}

func work[T comparable](queue workqueue.TypedInterface[T], do func(T)) {
	for item, stopped := queue.Get(); !stopped; item, stopped = queue.Get() {
		queue.Done(item) // Its retry must not wait for the rest of a lane.
		do(item)
	}
}

// takeTurn puts a subject in its lane. If that has room for an asker, it then works until the lane is empty, getting
// each subject its first answer, or having it tried again.
func (q *Quotes) takeTurn(ctx context.Context, s *subject) {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := q.namespaces[s.pod.Namespace]
	if n == nil || s.quote.Current {
		q.urgent.Forget(s)
		return
	}
	l, room := &n.firsts, firstsPerNamespace
	if s.problems > 0 {
		l, room = &n.retries, retriesPerNamespace
	}
	if !s.inLane {
		s.inLane, l.parked = true, append(l.parked, s)
	}
	if l.askers == room {
		return
	}
	for l.askers++; len(l.parked) > 0; {
		s, l.parked = l.parked[0], l.parked[1:]
		q.mu.Unlock()
		done := q.refresh(ctx, s)
		q.mu.Lock()
		if s.inLane = false; done {
			q.urgent.Forget(s)
		} else {
			q.urgent.AddRateLimited(s)
		}
	}
	l.askers--
}

// refresh asks about a subject, and reports whether that is done with. An answer that it has outlasts a failure.
func (q *Quotes) refresh(ctx context.Context, s *subject) (done bool) {
	q.mu.Lock()
	pod, n := s.pod, q.namespaces[s.pod.Namespace]
	needed := n != nil && n.wanted && n.pods[pod.UID] == s
	q.mu.Unlock()
	if !needed || ctx.Err() != nil {
		return true
	}
	answer, err := q.Ask(ctx, pod)

	q.mu.Lock()
	if err == nil {
		s.quote = Quote{Answer: answer, Current: true}
	} else if !s.quote.Current && s.quote.Problem != err.Error() && s.problems < maxProblems {
		s.quote.Problem = err.Error()
		s.problems++
	}
	q.mu.Unlock()
	q.changed(pod.UID)
	return err == nil
}

func (q *Quotes) reviewLater(namespace string, n *neighbourhood) {
	if n.wanted {
		q.reviews.AddAfter(namespace, max(reviewDelay, reviewRation*n.reviewTook))
	}
}

func (q *Quotes) review(ctx context.Context, namespace string) {
	var subjects []*subject
	q.mu.Lock()
	n := q.namespaces[namespace]
	if n == nil {
		q.mu.Unlock()
		return
	}
	for _, s := range n.pods {
		if s.quote.Current { // The others are being seen to.
			subjects = append(subjects, s)
		}
	}
	q.mu.Unlock()

	var took, lost time.Duration
	complete := true
	for _, s := range subjects { // In no fixed order, so that one bad pod does not always stop the same others.
		started := time.Now()
		if q.refresh(ctx, s) {
			took += time.Since(started)
			continue
		}
		complete = false
		if lost += time.Since(started); lost >= reviewPatience {
			break
		}
	}
	q.mu.Lock()
	defer q.mu.Unlock()
	if n.reviewTook = took; !complete {
		q.reviewLater(namespace, n)
	}
}
