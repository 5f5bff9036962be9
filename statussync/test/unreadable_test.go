package test

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/quintet-operators/quintet/shared/testbed/faults"
	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
)

func TestAKindThatCannotBeListedHidesNoOtherTemplatesViolation(t *testing.T) {
	s := newSite(t, parallel(t))
	s.define(t, policyv1.Group, "Unconverted", "Namespaced", openSpec)
	managed := s.place(t, policy("root.partial", withDefinition("{apiVersion: %s, kind: Unconverted, metadata: {name: lost}}", policyAPI), withConfiguration("sound")))
	await(t, s.managed, object(policyAPI, "Unconverted", ns, "lost"), nil)
	s.report(t, managed, "lost", "Compliant; checked")

	s.kill(t)
	restore := s.toManaged.Obstruct(calls(http.MethodGet, "/unconverteds"), faults.Refusal(apierrors.NewInternalError(errors.New("the conversion webhook is down"))))
	s.start(t)
	s.report(t, managed, "sound", "NonCompliant; broken")
	s.awaitStatus(t, managed.Name, policyv1.NonCompliant, "checked", "broken")
	require.NoError(t, s.managed.Delete(t.Context(), await(t, s.managed, configuration("sound"), nil)))
	await(t, s.managed, configuration("sound"), nil)

	s.report(t, managed, "sound", "Compliant; mended")
	restore()
	s.awaitStatus(t, managed.Name, policyv1.Compliant, "checked", "mended")
}

func TestAPassingRefusalOrphansNothingAndALastingOneHoldsNoPolicy(t *testing.T) {
	s := newSite(t, parallel(t))
	s.define(t, constraintGroup, "Orphan", "Cluster", openSpec)
	cleaned, left := object(constraintAPI, "Orphan", "", "cleaned"), object(constraintAPI, "Orphan", "", "left")
	for _, constraint := range []string{"cleaned", "left"} {
		s.place(t, policy("root."+constraint, withConstraint("Orphan", constraint)))
		await(t, s.managed, object(constraintAPI, "Orphan", "", constraint), nil)
	}

	lists, relent := tap(s.toManaged, func(r *http.Request) bool {
		return calls(http.MethodGet, "/orphans")(r) && r.URL.Query().Has("labelSelector")
	}, forbidden)
	require.NoError(t, s.hub.Delete(t.Context(), named("root.cleaned")))
	lists.awaitAtLeast(t, 1)
	relent()
	s.managed.awaitGone(t, named("root.cleaned"))
	assert.False(t, s.managed.has(t, cleaned))

	s.toManaged.Obstruct(calls(http.MethodGet, "/orphans"), forbidden)
	require.NoError(t, s.hub.Delete(t.Context(), named("root.left")))
	s.managed.awaitGone(t, named("root.left"))
	assert.True(t, s.managed.has(t, left))
}

func TestAnUnreadableWebhookConfigurationHidesNoAudit(t *testing.T) {
	s := prepareSite(t, parallel(t))
	s.toManaged.Obstruct(calls(http.MethodGet, "/validatingwebhookconfigurations"), forbidden)
	s.define(t, constraintGroup, "Unhooked", "Cluster", openSpec)
	s.start(t)
	managed := s.place(t, policy("root.unhooked", withRemediation("inform"), withConstraint("Unhooked", "unhooked")))
	constraint := await(t, s.managed, object(constraintAPI, "Unhooked", "", "unhooked"), nil)
	s.managed.patchStatus(t, constraint, `{"totalViolations":0}`)
	s.awaitStatus(t, managed.Name, policyv1.Compliant, "no violations")

	s.hub.patch(t, managed, `{"spec":{"remediationAction":"enforce"}}`)
	s.awaitStatus(t, managed.Name, policyv1.NonCompliant, "template-error; Failed to get the object in the policy template: watch validatingwebhookconfigurations")
	s.managed.patchStatus(t, constraint, `{"totalViolations":1,"violations":[{"enforcementAction":"deny","message":"no owner","kind":"Namespace","name":"a"}]}`)
	s.awaitStatus(t, managed.Name, policyv1.NonCompliant, "NonCompliant; deny - no owner")
}

func TestTheStatusDoesNotWaitForEarlierEvents(t *testing.T) {
	history := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusConflict) }))
	t.Cleanup(history.Close)
	s := newSite(t, parallel(t), "--compliance-api-url="+history.URL)
	managed := s.place(t, policy("root.replayed", withConfiguration("replayed")))
	s.awaitStatus(t, managed.Name, "", "")
	s.kill(t)
	for i := range 25 { // More than the addon keeps of a template.
		s.report(t, managed, "replayed", fmt.Sprint("NonCompliant; ", i))
	}
	replays, _ := tap(s.toManaged, func(r *http.Request) bool { return strings.Contains(r.URL.RawQuery, "involvedObject.uid") },
		func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	s.start(t)
	replays.awaitAtLeast(t, 1)
	assert.Equal(t, []string{"NonCompliant; 24"}, newestMessages(await(t, s.managed, managed, nil)))
}
