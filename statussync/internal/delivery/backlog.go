package delivery

import (
	"errors"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"k8s.io/client-go/util/workqueue"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/shared/metric"
)

const (
	// MaxBacklog is the queue length at which a Feed stops adding. The cluster holds the rest.
	MaxBacklog = 1000
	// MaxBacklogBytes is the same for the messages and specs in a [Backlog].
	MaxBacklogBytes = 8 << 20
)

// The outcomes of an attempt to deliver an event.
const stored, repeated, dropped, failed = "stored", "repeated", "dropped", "failed"

var outcomes = metric.Declare("statussync_deliveries_total",
	"Attempts to record a compliance event: stored, repeated (409), dropped for good and named in the log, or failed and to be retried.", "result").Counters()

var backlog = metric.Declare("statussync_delivery_backlog", "Compliance events that are queued for the history server or on their way. At 1,000, more may be waiting in the cluster.")

// Queue is the part of a work queue that a Feed needs.
type Queue interface {
	Add(item any)
	Len() int
}

// Backlog is a work queue that knows the size of what it holds.
type Backlog struct {
	workqueue.TypedInterface[any]
	weighed  *weighed
	inFlight atomic.Int64
}

// NewBacklog returns an empty queue.
func NewBacklog() *Backlog {
	items := &weighed{Queue: workqueue.DefaultQueue[any]()}
	return &Backlog{TypedInterface: workqueue.NewTypedWithConfig(workqueue.TypedQueueConfig[any]{Queue: items}), weighed: items}
}

// Get takes an item, which counts in the metric until it is done.
func (b *Backlog) Get() (item any, closed bool) {
	if item, closed = b.TypedInterface.Get(); !closed {
		b.inFlight.Add(1)
	}
	return item, closed
}

// Done ends what Get began.
func (b *Backlog) Done(item any) {
	b.TypedInterface.Done(item)
	b.inFlight.Add(-1)
}

// Register adds the metrics of delivery.
func (b *Backlog) Register(registry prometheus.Registerer) error {
	for _, outcome := range []string{stored, repeated, dropped, failed} {
		outcomes.WithLabelValues(outcome)
	}
	length := backlog.Reading(func() float64 { return float64(int64(b.Len()) + b.inFlight.Load()) })
	return errors.Join(registry.Register(outcomes), registry.Register(length))
}

// full says whether a queue has reached a multiple of its limits.
func full(queue Queue, times int) bool {
	backlog, weighs := queue.(*Backlog)
	return queue.Len() >= times*MaxBacklog || weighs && backlog.weighed.bytes.Load() >= int64(times)*MaxBacklogBytes
}

type weighed struct {
	workqueue.Queue[any]
	bytes atomic.Int64
}

func (w *weighed) Push(item any) {
	w.Queue.Push(item)
	w.bytes.Add(weight(item))
}

func (w *weighed) Pop() any {
	item := w.Queue.Pop()
	w.bytes.Add(-weight(item))
	return item
}

func weight(item any) int64 {
	request, _ := item.(complianceevents.Request)
	return int64(len(request.Message) + len(request.Spec))
}
