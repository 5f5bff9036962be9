package review

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"gomodules.xyz/jsonpatch/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubernetesjson "k8s.io/apimachinery/pkg/util/json"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
	"sigs.k8s.io/randfill"
)

func post(server http.Handler, contentType, body string) *httptest.ResponseRecorder {
	request := httptest.NewRequestWithContext(context.Background(), http.MethodPost, "/", strings.NewReader(body))
	request.Header.Set("Content-Type", contentType)
	answer := httptest.NewRecorder()
	server.ServeHTTP(answer, request)
	return answer
}

func TestReviewsAreAnsweredAsControllerRuntimeWould(t *testing.T) {
	for name, response := range map[string]admission.Response{
		"allowed": admission.Allowed("").WithWarnings("mind"),
		"denied":  admission.Denied("no"),
		"patched": admission.Patched("", jsonpatch.NewOperation("add", "/a~1b", ""), jsonpatch.NewOperation("replace", "/b", nil), jsonpatch.NewOperation("remove", "/c", nil)),
	} {
		handler := admission.HandlerFunc(func(_ context.Context, req admission.Request) admission.Response {
			assert.JSONEq(t, `{"a": 1}`, string(req.Object.Raw))
			return response
		})
		for _, version := range []string{"v1", "v1beta1"} {
			review := `{"apiVersion": "admission.k8s.io/` + version + `", "kind": "AdmissionReview", "request": {"uid": "1", "novel": 1, "object": {"a": 1}}}`

			want := post(&admission.Webhook{Handler: handler}, "application/json", review)
			got := post(Server{handler}, "application/json; charset=utf-8", review)

			assert.JSONEq(t, want.Body.String(), got.Body.String(), name)
		}
	}
}

func TestWhatIsNoReviewIsLeftToTheFailurePolicy(t *testing.T) {
	for name, tc := range map[string]struct {
		contentType, body string
		status            int
		want              string
	}{
		"another content type": {"text/plain", `{"request": {}}`, http.StatusBadRequest, "content type"},
		"an empty body":        {"application/json", "", http.StatusBadRequest, "AdmissionReview"},
		"half a body":          {"application/json", `{"request": {`, http.StatusBadRequest, "AdmissionReview"},
		"no request":           {"application/json", "{}", http.StatusBadRequest, "with a request"},
		"an oversized body":    {"application/json", strings.Repeat(" ", 8<<20), http.StatusRequestEntityTooLarge, "limit of 7340032 bytes"},
	} {
		answer := post(Server{}, tc.contentType, tc.body)

		assert.Equal(t, tc.status, answer.Code, name)
		assert.Contains(t, answer.Body.String(), tc.want, name)
	}
}

func TestEveryFieldOfAPodIsDecodedAsKubernetesDoes(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(func(*metav1.FieldsV1, randfill.Continue) {})
	for range 20 {
		var filled, want, got corev1.Pod
		filler.Fill(&filled)
		raw, err := json.Marshal(filled)
		require.NoError(t, err)

		require.NoError(t, kubernetesjson.Unmarshal(raw, &want))
		require.NoError(t, Decode(raw, &got))
		require.Equal(t, want, got)
	}
}
