package hub

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strings"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quintet-operators/quintet/shared/metric"
)

const (
	requestTimeout = 10 * time.Second
	// The pause between probes starts short and doubles. Jitter keeps a fleet from coming back in step.
	firstPause, longestPause = 250 * time.Millisecond, 4 * time.Second
	pauseJitter              = 0.25
)

// A vector without labels has no series until it is set, and a standby replica never contacts the hub.
var reachable = metric.Served(metric.Declare("statussync_hub_reachable",
	"1 while the hub answers and lets the addon in, otherwise 0. An idle addon takes about a minute to notice a hub that has gone silent.").Gauges())

var policyList = regexp.MustCompile(`/namespaces/[^/]+/policies$`)

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(request *http.Request) (*http.Response, error) { return f(request) }

// contact knows whether the hub answers. During an outage only a probe is sent to it.
type contact struct {
	transport http.RoundTripper
	// lost announces an outage.
	lost chan struct{}

	mu sync.Mutex
	// back is closed when the outage ends. It is nil while there is none.
	back chan struct{}
}

func newContact(transport http.RoundTripper) *contact {
	return &contact{transport: transport, lost: make(chan struct{}, 1)}
}

// impatient fails at once during an outage. A timeout for every policy would stall the workers, which
// also write the managed cluster's status.
func (c *contact) impatient(request *http.Request) (*http.Response, error) {
	if c.outage() == nil {
		return c.send(request)
	}
	if request.Body != nil {
		_ = request.Body.Close()
	}
	return nil, ErrUnavailable
}

// patient holds a read until the outage is over. A watch that failed would back off for up to a minute.
func (c *contact) patient(request *http.Request) (*http.Response, error) {
	for {
		if back := c.outage(); back != nil {
			select {
			case <-back:
			case <-request.Context().Done():
				return nil, request.Context().Err()
			}
		}
		if response, err := c.send(request); !errors.Is(err, ErrUnavailable) {
			return response, err
		}
	}
}

// send makes a request, and takes note of whether the hub answered it.
func (c *contact) send(request *http.Request) (*http.Response, error) {
	response, err := c.transport.RoundTrip(request)
	if errors.Is(request.Context().Err(), context.Canceled) {
		return response, err // That says nothing about the hub.
	}
	if err == nil && shutsOut(request, response.StatusCode) {
		var status metav1.Status
		_ = json.NewDecoder(io.LimitReader(response.Body, 4096)).Decode(&status) // A gateway's answer need not be one.
		_ = response.Body.Close()
		err = errors.New(strings.TrimSuffix("it answers "+response.Status+": "+status.Message, ": "))
	}
	if c.note(err); err != nil {
		return nil, fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
	return response, nil
}

// shutsOut says whether an answer holds for every request, and not just for this one.
func shutsOut(request *http.Request, status int) bool {
	switch status {
	case http.StatusUnauthorized, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout:
		return true
	case http.StatusForbidden, http.StatusNotFound:
		return policyList.MatchString(request.URL.Path) // The addon has lost its rights, or the hub its CRD.
	}
	return false
}

func (c *contact) note(failure error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	switch {
	case failure == nil:
		reachable.WithLabelValues().Set(1)
		if c.back != nil {
			log.Log.Info("The hub answers again")
			close(c.back)
			c.back = nil
		}
	case c.back == nil:
		reachable.WithLabelValues().Set(0)
		log.Log.Error(failure, "The hub is unavailable; its policies' status will follow when it is back")
		c.back = make(chan struct{})
		select {
		case c.lost <- struct{}{}:
		default:
		}
	}
}

func (c *contact) outage() <-chan struct{} {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.back
}

// regain probes during each outage, until the context ends. The probe has to go through send.
func (c *contact) regain(ctx context.Context, probe func(context.Context)) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-c.lost:
		}
		for pause := firstPause; c.outage() != nil; pause = min(2*pause, longestPause) {
			select {
			case <-ctx.Done():
				return
			case <-time.After(wait.Jitter(pause, pauseJitter)):
				probe(ctx)
			}
		}
	}
}
