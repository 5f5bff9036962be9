// Package catalogserver serves catalogs over HTTP.
package catalogserver

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"time"

	"github.com/klauspost/compress/gzhttp"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"sigs.k8s.io/controller-runtime/pkg/log"

	"github.com/quintet-operators/quintet/extensions/internal/catalog"
	"github.com/quintet-operators/quintet/extensions/internal/fbc"
	"github.com/quintet-operators/quintet/shared/metric"
)

// errNotServed is a Finder's answer for an unknown, unavailable or not yet stored catalog.
var errNotServed = errors.New("no such catalog is being served")

// Finder returns a catalog's content and the time that it last changed.
type Finder func(ctx context.Context, name string) (*catalog.Content, time.Time, error)

// RequestDuration is the latency of catalog requests.
var RequestDuration = metric.Declare("catalogd_http_request_duration_seconds",
	"Time taken to answer a request for catalog content.", "code").Histograms(0.005, 0.025, 0.1, 0.25, 0.5, 1, 2, 5, 10, 60, 300)

// Handler serves /catalogs/<name>/api/v1/all and, if withMetas is set, /catalogs/<name>/api/v1/metas.
func Handler(find Finder, withMetas bool) http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("GET /catalogs/{name}/api/v1/all", func(w http.ResponseWriter, r *http.Request) {
		find.serve(w, r, fbc.Key{})
	})
	if withMetas {
		mux.HandleFunc("GET /catalogs/{name}/api/v1/metas", func(w http.ResponseWriter, r *http.Request) {
			key, err := parseQuery(r.URL.RawQuery)
			if err != nil {
				http.Error(w, err.Error(), http.StatusBadRequest)
				return
			}
			find.serve(w, r, key)
		})
	}
	return promhttp.InstrumentHandlerDuration(RequestDuration, gzhttp.GzipHandler(mux))
}

func (find Finder) serve(w http.ResponseWriter, r *http.Request, key fbc.Key) {
	name := r.PathValue("name")
	content, modified, err := find(r.Context(), name)
	switch {
	case errors.Is(err, errNotServed):
		http.Error(w, err.Error(), http.StatusNotFound)
	case err != nil:
		log.FromContext(r.Context()).Error(err, "Cannot serve a catalog", "catalog", name)
		http.Error(w, "this replica cannot read the catalog now", http.StatusServiceUnavailable)
	default:
		w.Header().Set("Content-Type", "application/jsonl")
		http.ServeContent(w, r, "", modified, content.Select(key))
	}
}

func parseQuery(raw string) (fbc.Key, error) {
	query, err := url.ParseQuery(raw)
	if err != nil {
		return fbc.Key{}, err
	}
	for parameter := range query {
		if parameter != "schema" && parameter != "package" && parameter != "name" {
			return fbc.Key{}, fmt.Errorf("unknown parameter %q: use schema, package and name", parameter)
		}
	}
	return fbc.Key{Schema: query.Get("schema"), Package: query.Get("package"), Name: query.Get("name")}, nil
}
