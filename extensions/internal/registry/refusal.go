package registry

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"

	"github.com/google/go-containerregistry/pkg/v1/remote/transport"
	"sigs.k8s.io/controller-runtime/pkg/log"
)

// steady reduces a registry's refusal to its status and error codes, and logs the rest. That may hold a request ID,
// which would change the status on each attempt, and so bring the next at once.
func steady(ctx context.Context, from endpoint, err error) error {
	refusal, ok := errors.AsType[*transport.Error](err)
	if !ok {
		return err
	}
	log.FromContext(ctx).Info("A registry refused a request", "image", from.ref, "answer", err.Error())
	answer := []string{fmt.Sprintf("%d %s", refusal.StatusCode, http.StatusText(refusal.StatusCode))}
	for _, diagnostic := range refusal.Errors {
		answer = append(answer, string(diagnostic.Code))
	}
	doing, _, _ := strings.Cut(err.Error(), refusal.Error())
	return fmt.Errorf("%sthe registry of %s answered %s", doing, from.ref, strings.Join(answer, ", "))
}
