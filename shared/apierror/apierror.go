// Package apierror tells what an API server's error means for the request.
//
// It is for this workspace only.
package apierror

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
)

// Refused reports whether a request was turned down before it reached storage. A webhook may deny with any status,
// and one that cannot be called gives 500.
func Refused(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) ||
		strings.Contains(err.Error(), "admission webhook") || strings.Contains(err.Error(), "failed calling webhook")
}
