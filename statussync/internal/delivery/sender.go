package delivery

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quintet-operators/quintet/shared/complianceevents"
)

const (
	reportedBy = "governance-policy-framework"
	firstRetry = 250 * time.Millisecond
	lastRetry  = 10 * time.Second
)

// Sender posts queued requests to the history server.
type Sender struct {
	cluster *identity
	server  *session
}

// NewSender returns the sender of the cluster that has the given namespace on the hub.
func NewSender(server complianceevents.Options, cluster string, managed *rest.Config) (*Sender, error) {
	connection, err := newSession(server, cluster)
	if err != nil {
		return nil, err
	}
	claims, err := dynamic.NewForConfig(managed)
	return &Sender{server: connection, cluster: &identity{Name: cluster, Managed: claims}}, err
}

// Drain posts requests until the queue is shut down or the context ends.
func (s *Sender) Drain(ctx context.Context, queue workqueue.TypedInterface[any]) {
	defer context.AfterFunc(ctx, queue.ShutDown)()
	delay, retrying := firstRetry, retries{}
	for {
		item, closed := queue.Get()
		if closed {
			return
		}
		request, ok := item.(complianceevents.Request)
		if !ok {
			queue.Done(item)
			continue
		}
		if retrying.precede(request) {
			queue.Add(item)
			queue.Done(item)
			continue
		}
		err := s.send(ctx, request)
		if err == nil {
			delete(retrying, request)
			queue.Done(item)
			delay = firstRetry
			continue
		}
		// It goes to the back, where it blocks no other request. A delayed add would hide it from the
		// queue's length, which is what bounds the backlog.
		retrying[request] = struct{}{}
		queue.Add(item)
		queue.Done(item)
		if queue.ShuttingDown() {
			return
		}
		if complianceevents.StatusCode(err) == 0 {
			delay = lastRetry
		}
		log.FromContext(ctx).Error(err, "Cannot record a compliance event", "backlog", queue.Len(), "retryIn", delay)
		_ = wait.PollUntilContextTimeout(ctx, firstRetry, delay, false, func(context.Context) (bool, error) { return queue.ShuttingDown(), nil })
		delay = min(2*delay, lastRetry)
	}
}

// retries are the queued requests that have failed, and so have lost their place.
type retries map[complianceevents.Request]struct{}

// precede says whether a request has to wait for one of them. The server holds OnlyIfChanged and CurrentAt
// to the template's report before, and would judge by an older one if that were still missing.
func (r retries) precede(request complianceevents.Request) bool {
	if !request.OnlyIfChanged && request.CurrentAt.IsZero() {
		return false
	}
	for other := range r {
		if other.Name == request.Name && other.ParentName == request.ParentName && other.ParentNamespace == request.ParentNamespace &&
			reach(other).Before(reach(request)) {
			return true
		}
	}
	return false
}

// reach is the last moment that a request speaks of.
func reach(request complianceevents.Request) time.Time {
	if request.CurrentAt.IsZero() {
		return request.Timestamp
	}
	return request.CurrentAt
}

// misrouted says whether a 400 or a 413 is about the way to the server, which someone can mend, and not about the event.
func misrouted(err error) bool {
	refusal, ok := errors.AsType[*complianceevents.Error](err)
	if !ok || !refusal.Foreign {
		return false
	}
	// Go's server names HTTPS when it gets plain HTTP, and gateways answer with a page.
	text := strings.ToLower(refusal.Message)
	return refusal.StatusCode == http.StatusRequestEntityTooLarge || strings.Contains(text, "https server") || strings.Contains(text, "<html")
}

// send returns an error only if trying again can help.
func (s *Sender) send(ctx context.Context, request complianceevents.Request) error {
	err := s.server.Record(ctx, request.Event(s.cluster.Get(ctx), reportedBy))
	if err == nil {
		outcomes.WithLabelValues(stored).Inc()
		return nil
	}
	switch complianceevents.StatusCode(err) {
	case http.StatusConflict:
		outcomes.WithLabelValues(repeated).Inc()
		return nil
	case http.StatusBadRequest, http.StatusRequestEntityTooLarge:
		if misrouted(err) {
			break
		}
		if request.PolicyID != 0 && request.Kind != "" {
			// The IDs are from a database that has been replaced.
			request.PolicyID = 0
			return s.send(ctx, request)
		}
		log.FromContext(ctx).Error(err, "Dropping a compliance event that the server will not accept", "key", request.Key)
		outcomes.WithLabelValues(dropped).Inc()
		return nil
	}
	outcomes.WithLabelValues(failed).Inc()
	return err
}
