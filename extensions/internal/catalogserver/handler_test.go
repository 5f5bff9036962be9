package catalogserver

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/quintet-operators/quintet/extensions/internal/catalog"
)

func TestRoutes(t *testing.T) {
	const pkg, channel = `{"name":"p","schema":"olm.package"}` + "\n", `{"name":"c","package":"p","schema":"olm.channel"}` + "\n"
	large := `{"text":"` + strings.Repeat("x", 2000) + `"}` + "\n"
	modified := time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC)
	content, err := catalog.Index(fstest.MapFS{"f": {Data: []byte(pkg + channel + large)}}, t.TempDir())
	require.NoError(t, err)
	handler := Handler(func(_ context.Context, name string) (*catalog.Content, time.Time, error) {
		if name != "main" {
			return nil, time.Time{}, errNotServed
		}
		return content, modified, nil
	}, true)
	send := func(request, header string) *httptest.ResponseRecorder {
		method, path, _ := strings.Cut(request, " ")
		r, w := httptest.NewRequest(method, "/catalogs/"+path, nil), httptest.NewRecorder()
		if key, value, ok := strings.Cut(header, ": "); ok {
			r.Header.Set(key, value)
		}
		handler.ServeHTTP(w, r)
		return w
	}

	for _, c := range []struct {
		request, header string
		status          int
		body            string
	}{
		{"GET main/api/v1/all", "", 200, pkg + channel + large},
		{"GET main/api/v1/all", "Range: bytes=2-5", 206, "name"},
		{"HEAD main/api/v1/all", "", 200, ""},
		{"GET main/api/v1/metas", "", 200, pkg + channel + large},
		{"GET main/api/v1/metas?package=p", "", 200, channel},
		{"GET main/api/v1/metas?schema=olm.package&name=p&package=", "", 200, pkg},
		{"GET main/api/v1/metas?name=none", "", 200, ""},
		{"GET main/api/v1/metas", "If-Modified-Since: " + modified.Format(http.TimeFormat), 304, ""},
		{"GET main/api/v1/metas", "If-Unmodified-Since: " + modified.Add(-time.Second).Format(http.TimeFormat), 412, ""},
		{"GET main/api/v1/metas?kind=x", "", 400, "unknown parameter \"kind\": use schema, package and name\n"},
		{"POST main/api/v1/all", "", 405, "Method Not Allowed\n"},
		{"GET other/api/v1/all", "", 404, "no such catalog is being served\n"},
	} {
		response := send(c.request, c.header)
		assert.Equal(t, c.status, response.Code, c.request)
		assert.Equal(t, c.body, response.Body.String(), c.request)
	}

	header := send("GET main/api/v1/all", "Accept-Encoding: gzip").Header()
	assert.Equal(t, "gzip", header.Get("Content-Encoding"))
	assert.Equal(t, "application/jsonl", header.Get("Content-Type"))
}
