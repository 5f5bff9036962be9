package admission_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"sigs.k8s.io/controller-runtime/pkg/webhook"

	"github.com/quintet-operators/quintet/aaq-operator/internal/admission"
	"github.com/quintet-operators/quintet/shared/review"
)

func TestMalformedRequestsAreDenied(t *testing.T) {
	for text, allowed := range map[string]bool{
		`{"kind":{"kind":"Pod"},"operation":"CREATE","object":{"spec":{}}}`: true,
		`{"kind":{"kind":"Node"},"operation":"CREATE","object":{}}`:         false,
		`{"kind":{"kind":"Pod"},"operation":"CREATE"}`:                      false,
		`{"kind":{"kind":"Pod"},"operation":"CONNECT","object":{}}`:         false,
	} {
		var request webhook.AdmissionRequest
		require.NoError(t, review.Decode([]byte(text), &request.AdmissionRequest))

		assert.Equal(t, allowed, new(admission.Reviewer).Handle(t.Context(), request).Allowed, text)
	}
}
