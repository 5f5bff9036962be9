// Package review serves the admission webhooks that see every pod of a cluster.
//
// It is for this workspace only.
package review

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"mime"
	"net/http"
	"sync"

	jsonv2 "github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
	admissionv1 "k8s.io/api/admission/v1"
	"sigs.k8s.io/controller-runtime/pkg/webhook/admission"
)

// maxBytes has room for two of the largest objects that an API server accepts.
const maxBytes = 7 << 20

// asKubernetesDoes makes JSON v2, which is case-sensitive too, accept what Kubernetes' own decoder does.
var asKubernetesDoes = jsonv2.JoinOptions(jsontext.AllowDuplicateNames(true), jsontext.AllowInvalidUTF8(true))

var buffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// Decode reads JSON as Kubernetes' own decoder does, but in one pass.
func Decode[T any](raw []byte, into *T) error { return jsonv2.Unmarshal(raw, into, asKubernetesDoes) }

// Server answers an AdmissionReview of version v1 or v1beta1, which have the same fields. It reads a review in one
// pass. controller-runtime's server takes four, which cost more than all the rest of an admission.
//
// What it cannot read gets an HTTP error and not a denial, so the webhook's failure policy decides.
type Server struct{ Handler admission.Handler }

func (s Server) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	if mediaType, _, _ := mime.ParseMediaType(req.Header.Get("Content-Type")); mediaType != "application/json" {
		http.Error(w, "the content type must be application/json", http.StatusBadRequest)
		return
	}
	buffer := buffers.Get().(*bytes.Buffer)
	defer buffers.Put(buffer)
	buffer.Reset()
	_, err := buffer.ReadFrom(http.MaxBytesReader(w, req.Body, maxBytes))
	if _, tooLarge := errors.AsType[*http.MaxBytesError](err); tooLarge {
		http.Error(w, fmt.Sprintf("the body is over the limit of %d bytes", maxBytes), http.StatusRequestEntityTooLarge)
		return
	}
	var review admissionv1.AdmissionReview
	if err != nil || Decode(buffer.Bytes(), &review) != nil || review.Request == nil {
		http.Error(w, "the body must be an AdmissionReview with a request", http.StatusBadRequest)
		return
	}

	response := s.Handler.Handle(req.Context(), admission.Request{AdmissionRequest: *review.Request})
	response.UID = review.Request.UID
	if err := encodePatch(&response); err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	review.Request, review.Response = nil, &response.AdmissionResponse
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(review) // It fails only if the caller has gone.
}

// encodePatch passes over the operations' own MarshalJSON, whose output would be parsed once more.
func encodePatch(response *admission.Response) (err error) {
	if len(response.Patches) == 0 {
		return nil
	}
	type operation struct {
		Operation string `json:"op"`
		Path      string `json:"path"`
		Value     *any   `json:"value,omitempty"` // A pointer, since null is a value too.
	}
	operations := make([]operation, len(response.Patches))
	for i, o := range response.Patches {
		operations[i] = operation{Operation: o.Operation, Path: o.Path}
		if o.Operation != "remove" {
			operations[i].Value = &response.Patches[i].Value
		}
	}
	response.PatchType = new(admissionv1.PatchTypeJSONPatch)
	response.Patch, err = json.Marshal(operations)
	return err
}
