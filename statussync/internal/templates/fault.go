package templates

import (
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/compliance"
	"github.com/quintet-operators/quintet/statussync/internal/gatekeeper"
)

// Cause classifies a fault in the error metrics.
type Cause string

// The causes of faults. The first three are the user's to fix.
const (
	FormatError     Cause = "format-error"
	CRDError        Cause = "crd-error"
	DependencyError Cause = "dependency-error"
	GetError        Cause = "get-error"
	CreateError     Cause = "create-error"
	PatchError      Cause = "patch-error"
	DeleteError     Cause = "delete-error"
	// ClientError is a request that got no answer.
	ClientError Cause = "client-error"
)

// ByUser says whether the policy's author can fix the fault.
func (c Cause) ByUser() bool { return c == FormatError || c == CRDError || c == DependencyError }

// Fault is a reason why a template cannot be synced.
type Fault struct {
	Text string
	// Cause is empty for a fault that is not counted.
	Cause Cause
}

// Message is the compliance message that reports the fault.
func (f *Fault) Message() string { return compliance.FaultPrefix + f.Text }

func faultf(cause Cause, format string, args ...any) *Fault {
	return &Fault{Cause: cause, Text: fmt.Sprintf(format, args...)}
}

// Support is what a cluster offers for a kind.
type Support struct {
	// Served says that the API server knows the kind, and Allowed that templates may be of it.
	Served, Allowed bool
	// Gatekeeper says that the Gatekeeper integration is on.
	Gatekeeper bool
}

// CheckKind returns the fault of a template of this kind, if any.
func CheckKind(gvk schema.GroupVersionKind, s Support) *Fault {
	kind := gvk.GroupKind()
	refused := gatekeeper.Owns(kind) && !s.Gatekeeper
	noMatch := fmt.Sprintf("no matches for kind %q in version %q", gvk.Kind, gvk.GroupVersion())
	switch {
	case refused && s.Served:
		return faultf(CRDError, "not syncing kind %s because the Gatekeeper integration is disabled", gvk)
	case refused:
		return faultf(CRDError, "A Gatekeeper policy-template was provided, but the Gatekeeper integration is disabled: %s", noMatch)
	case !s.Served && gatekeeper.IsTemplate(kind):
		return faultf(CRDError, "Mapping not found, check if Gatekeeper is installed: %s", noMatch)
	case !s.Served && gatekeeper.IsConstraint(kind):
		return faultf(CRDError, "Mapping not found, check if the required ConstraintTemplate has been deployed: %s", noMatch)
	case !s.Served:
		return faultf(CRDError, "Mapping not found, check if you have the CRD deployed: %s", noMatch)
	case !s.Allowed:
		return faultf(CRDError, "policy-template kind is not supported: %s", gvk)
	}
	return nil
}

// ReadRefused is the fault of a template whose object cannot be read.
func ReadRefused(err error) *Fault {
	return faultf(GetError, "Failed to get the object in the policy template: %v", err)
}

// CreateRefused is the fault of a template whose object the API server would not create.
func CreateRefused(object *unstructured.Unstructured, err error) *Fault {
	return faultf(causeOf(err, CreateError), "Failed to create policy template: %s", explain(object, err))
}

// UpdateRefused is the fault of a template whose object the API server would not update.
func UpdateRefused(object *unstructured.Unstructured, err error) *Fault {
	return faultf(causeOf(err, PatchError), "Failed to update policy template %s: %s", object.GetName(), explain(object, err))
}

func causeOf(err error, otherwise Cause) Cause {
	// A webhook or an admission policy picks the reason for its denial, which may not last.
	denied := strings.Contains(err.Error(), "admission webhook") || strings.Contains(err.Error(), " denied request: ")
	if !denied && (apierrors.IsInvalid(err) || apierrors.IsBadRequest(err)) { // An unknown field is a bad request.
		return FormatError
	}
	return otherwise
}

// explain replaces the API server's account of a failed oneOf, which names neither field.
func explain(object *unstructured.Unstructured, err error) string {
	spec := specOf(object)
	if apierrors.IsInvalid(err) && IsConfigurationPolicy(object) &&
		spec["object-templates"] != nil && spec["object-templates-raw"] != nil {
		return fmt.Sprintf("ConfigurationPolicy.%s %q is invalid: spec may only contain one of object-templates and object-templates-raw",
			policyv1.Group, object.GetName())
	}
	return err.Error()
}

func nameTaken(object *unstructured.Unstructured, owner string) *Fault {
	where := "outside of a Policy"
	if owner != "" {
		where = "in policy " + owner
	}
	return faultf(FormatError, "Template name must be unique. Policy template with kind: %s name: %s already exists %s",
		object.GetKind(), object.GetName(), where)
}

// IsHindrance says whether a compliance message reports a fault or a wait rather than a check's result.
func IsHindrance(message string) bool {
	return strings.Contains(message, "template-error;") || strings.Contains(message, "Pending;") || IsWaiver(message)
}
