// Package server is the HTTP API of the compliance history.
package server

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quintet-operators/quintet/shared/complianceevents"
	"github.com/quintet-operators/quintet/shared/metric"
	"github.com/quintet-operators/quintet/statussync/internal/history/access"
	"github.com/quintet-operators/quintet/statussync/internal/history/store"
)

var requestDuration = metric.Declare("statussync_history_request_duration_seconds",
	"Time to answer a request, by operation and status. 499 stands for a caller who did not wait.", "operation", "code")

// DefaultQueryTimeout bounds every request but an export.
const DefaultQueryTimeout = 30 * time.Second

// Authority says who has sent a request, as [access.Hub] does.
type Authority interface {
	Authenticate(*http.Request) (access.Caller, error)
}

// Server answers every route. It is also the collector of its metrics.
type Server struct {
	*prometheus.HistogramVec

	database     func() *store.Store
	authority    Authority
	queryTimeout time.Duration
	mux          *http.ServeMux
	// largeBodies holds a token for each large request in memory.
	largeBodies chan struct{}
}

// New returns a server. The database is nil while none is open.
func New(database func() *store.Store, authority Authority, queryTimeout time.Duration) *Server {
	s := &Server{
		database: database, authority: authority, queryTimeout: queryTimeout,
		mux: http.NewServeMux(), largeBodies: make(chan struct{}, maxLargeBodies),
		HistogramVec: requestDuration.Histograms(0.005, 0.025, 0.1, 0.5, 2.5, 10, 30),
	}
	for path, methods := range s.routes() {
		s.mux.HandleFunc(strings.Replace(path, "{id}", "{id...}", 1), func(w http.ResponseWriter, r *http.Request) {
			if operation, ok := methods[r.Method]; ok {
				s.perform(operation, w, r)
				return
			}
			w.Header().Set("Allow", strings.Join(slices.Sorted(maps.Keys(methods)), ", "))
			sendRefusal(w, refuse(http.StatusMethodNotAllowed, "Method not allowed"))
		})
	}
	s.mux.HandleFunc("/", func(w http.ResponseWriter, _ *http.Request) { sendRefusal(w, refuse(http.StatusNotFound, "Not found")) })
	return s
}

// operation is one method of one path. Its name is that in the OpenAPI document.
type operation struct {
	name   string
	handle func(*exchange) error
	// unbounded exempts it from the query timeout.
	unbounded bool
}

func (s *Server) routes() map[string]map[string]operation {
	return map[string]map[string]operation{
		complianceevents.EventsPath: {
			http.MethodGet:  {name: "listEvents", handle: list},
			http.MethodPost: {name: "recordEvent", handle: s.record},
		},
		complianceevents.EventsPath + "/{id}": {http.MethodGet: {name: "getEvent", handle: get}},
		complianceevents.ReportPath:           {http.MethodGet: {name: "exportEvents", handle: export, unbounded: true}},
		complianceevents.StatePath:            {http.MethodGet: {name: "getFleetState", handle: state}},
		complianceevents.ChangesPath:          {http.MethodGet: {name: "listFleetChanges", handle: changes}},
		complianceevents.OpenAPIPath:          {http.MethodGet: {name: "getOpenAPI", handle: describe}},
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	s.mux.ServeHTTP(w, r)
}

// exchange is one request of a known caller, and its answer.
type exchange struct {
	*answer
	ctx     context.Context
	request *http.Request
	caller  access.Caller
	store   *store.Store
}

func (s *Server) perform(op operation, w http.ResponseWriter, r *http.Request) {
	started := time.Now()
	if !op.unbounded {
		ctx, cancel := context.WithTimeout(r.Context(), s.queryTimeout)
		defer cancel()
		r = r.WithContext(ctx)
	}
	x := &exchange{answer: newAnswer(w), ctx: r.Context(), request: r, store: s.database()}
	defer func() { s.WithLabelValues(op.name, strconv.Itoa(x.status)).Observe(time.Since(started).Seconds()) }()

	var err error
	if x.caller, err = s.authority.Authenticate(r); err == nil && x.store == nil {
		err = store.ErrUnavailable
	}
	if err == nil {
		err = op.handle(x)
	}
	if err == nil {
		err = x.finish()
	}
	if err == nil {
		return
	}
	refusal := s.refusalOf(x, err)
	if x.status = refusal.StatusCode; x.status >= http.StatusInternalServerError {
		log.FromContext(x.ctx).Error(err, "Cannot answer a request", "operation", op.name)
	}
	if x.begun {
		breakOff(w, r)
	}
	sendRefusal(w, refusal)
}

// statusCallerGone labels a request whose caller did not wait, as proxies do.
const statusCallerGone = 499

// refusalOf returns an intended refusal as it is. The details of any other error go only to the log.
func (s *Server) refusalOf(x *exchange, err error) *complianceevents.Error {
	refusal, intended := errors.AsType[*complianceevents.Error](err)
	switch {
	case intended:
		return refusal
	case errors.Is(err, access.ErrNoCredentials) && x.request.Method == http.MethodGet:
		return refuse(http.StatusUnauthorized, "The Authorization header is not set")
	case errors.Is(err, access.ErrNoCredentials), errors.Is(err, access.ErrUnauthenticated):
		return refuse(http.StatusUnauthorized, "Unauthorized")
	case errors.Is(x.ctx.Err(), context.DeadlineExceeded):
		return refuse(http.StatusServiceUnavailable, fmt.Sprintf("The request took longer than the limit of %s", s.queryTimeout))
	case x.ctx.Err() != nil, x.gone:
		return refuse(statusCallerGone, "The request was cancelled")
	case errors.Is(err, store.ErrUnavailable), x.store != nil && !errors.Is(err, access.ErrHub) && x.store.Unavailable(err):
		return refuse(http.StatusInternalServerError, "The database is unavailable")
	}
	return refuse(http.StatusInternalServerError, "Internal Error")
}

func refuse(status int, message string) *complianceevents.Error {
	return &complianceevents.Error{StatusCode: status, Message: message}
}

func errForbidden() error { return refuse(http.StatusForbidden, "Forbidden") }

func sendRefusal(w http.ResponseWriter, refusal *complianceevents.Error) {
	allowMoreTime(w)
	w.Header().Del("Content-Disposition")
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(refusal.StatusCode)
	_ = json.NewEncoder(w).Encode(refusal) // It fails only if the caller has gone.
}
