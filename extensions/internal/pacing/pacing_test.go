package pacing

import (
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/reconcile"
)

func TestATerminalErrorIsRetriedUntilItIsSaved(t *testing.T) {
	for _, saveErr := range []error{nil, assert.AnError, apierrors.NewConflict(schema.GroupResource{}, "a", assert.AnError)} {
		_, err := Retry(reconcile.TerminalError(errors.New("hopeless")), saveErr)

		assert.ErrorContains(t, err, "hopeless")
		assert.Equal(t, saveErr == nil, errors.Is(err, reconcile.TerminalError(nil)), saveErr)
	}
}
