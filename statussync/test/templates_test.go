package test

import (
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/quintet-operators/quintet/shared/testbed"
	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/test/local"
)

func TestAnEditedOrDeletedObjectIsRestored(t *testing.T) {
	f := parallel(t)
	managed := f.place(t, policy("root.restore", withConfiguration("restore")))
	first := await(t, f.managed, configuration("restore"), nil)

	f.managed.patch(t, first, `{"metadata":{"ownerReferences":null},"spec":{"severity":"high"}}`)
	await(t, f.managed, configuration("restore"), func(c *assert.CollectT, o *unstructured.Unstructured) {
		assert.Equal(c, "low", field(o, "spec", "severity"))
		assert.True(c, metav1.IsControlledBy(o, managed))
	})

	require.NoError(t, f.managed.Delete(t.Context(), first))
	await(t, f.managed, configuration("restore"), func(c *assert.CollectT, o *unstructured.Unstructured) { assert.NotEqual(c, first.GetUID(), o.GetUID()) })
}

func TestObjectsThatLoseTheirTemplateAreDeleted(t *testing.T) {
	f := parallel(t)
	f.define(t, policyv1.Group, "Check", "Namespaced", checkSpec)
	f.place(t, policy("root.prune", withConfiguration("prune")))
	await(t, f.managed, configuration("prune"), nil)

	f.respec(t, policy("root.prune", withDefinition("{apiVersion: %s, kind: ConfigurationPolicy}", policyAPI)))
	f.awaitStatus(t, "root.prune", policyv1.NonCompliant, "template-error; Failed to parse or get name from policy template at index 0")
	assert.True(t, f.managed.has(t, configuration("prune")), "the nameless template may be this one")

	f.respec(t, policy("root.prune", withCheck("prune", "{}")))
	f.managed.awaitGone(t, configuration("prune"))
	await(t, f.managed, check("prune"), nil)

	f.respec(t, policy("root.prune", withCheck("renamed", "{}")))
	f.managed.awaitGone(t, check("prune"))
	await(t, f.managed, check("renamed"), nil)

	f.respec(t, policy("root.prune"))
	f.managed.awaitGone(t, check("renamed"))
	f.awaitStatus(t, "root.prune", policyv1.Compliant)
}

func TestEachFaultIsReportedOnceAndSparesItsSiblings(t *testing.T) {
	f := parallel(t)
	f.define(t, policyv1.Group, "Check", "Namespaced", checkSpec)
	require.NoError(t, f.managed.Create(t.Context(), withSpec(configuration("handmade"))))
	managed := f.place(t, policy("root.faults",
		withDefinition("{apiVersion: v1, metadata: {name: kindless}}"),
		withDefinition("{apiVersion: example.com/v1, kind: Absent, metadata: {name: unserved}}"),
		withDefinition("{apiVersion: v1, kind: ConfigMap, metadata: {name: unsupported}}"),
		withCheck("invalid", "{level: extreme}"),
		withCheck("unknown-field", "{colour: low}"),
		withDefinition("{apiVersion: templates.gatekeeper.sh/v9, kind: ConstraintTemplate, metadata: {name: no-gatekeeper}}"),
		withConstraint("Undefined", "no-constraint-template"),
		withConfiguration("handmade"),
		withConfiguration("sibling"),
	))
	faults := []string{
		"NonCompliant; template-error; Failed to decode policy template with err: ",
		"NonCompliant; template-error; Mapping not found, check if you have the CRD deployed: ",
		"NonCompliant; template-error; policy-template kind is not supported: /v1, Kind=ConfigMap",
		`Unsupported value: "extreme"`,
		`unknown field "spec.colour"`,
		"NonCompliant; template-error; Mapping not found, check if Gatekeeper is installed: ",
		"NonCompliant; template-error; Mapping not found, check if the required ConstraintTemplate has been deployed: ",
		"template-error; Template name must be unique. Policy template with kind: ConfigurationPolicy name: handmade already exists outside of a Policy",
	}
	status := f.awaitStatus(t, managed.Name, policyv1.NonCompliant, append(faults, "")...).Status
	assert.Equal(t, "template-0", status.Details[0].TemplateMeta.Name)
	await(t, f.managed, configuration("sibling"), nil)

	f.report(t, managed, "sibling", "Compliant; fine")
	f.awaitStatus(t, managed.Name, policyv1.NonCompliant, append(faults, "fine")...)
	assert.Len(t, f.complianceEvents(t, managed, "unserved"), 1)
	f.recorded(t, "unsupported", "NonCompliant: template-error; policy-template kind is not supported: /v1, Kind=ConfigMap")

	assert.Contains(t, f.metrics(t), `policy_user_errors_total{policy="root.faults",template="invalid",type="format-error"}`)
	assert.NotContains(t, f.metrics(t), `policy_system_errors_total{policy="root.faults"`)
	require.NoError(t, f.hub.Delete(t.Context(), named(managed.Name)))
	testbed.Eventually(t, func(c *assert.CollectT) { assert.NotContains(c, f.metrics(t), "root.faults") })
}

func TestFixingAFaultMakesTheControllerReportAfresh(t *testing.T) {
	f := parallel(t)
	f.define(t, policyv1.Group, "Check", "Namespaced", checkSpec)
	f.place(t, policy("root.afresh", withCheck("afresh", "{}")))
	f.managed.patchStatus(t, await(t, f.managed, check("afresh"), nil), `{"compliant":"Compliant"}`)

	f.respec(t, policy("root.afresh", withCheck("afresh", "{level: extreme}")))
	f.awaitStatus(t, "root.afresh", policyv1.NonCompliant, "template-error; Failed to update policy template afresh: ")

	f.respec(t, policy("root.afresh", withCheck("afresh", "{level: high}")))
	await(t, f.managed, check("afresh"), func(c *assert.CollectT, o *unstructured.Unstructured) {
		assert.Equal(c, "high", field(o, "spec", "level"))
		assert.Empty(c, field(o, "status", "compliant"))
	})
}

func TestAControllerWhoseOwnReportReadsLikeAWaitIsAskedAfreshOnlyOnce(t *testing.T) {
	f := parallel(t)
	managed := f.place(t, policy("root.parrot", withConfiguration("parrot")))
	made := await(t, f.managed, configuration("parrot"), nil)
	answer := func(message string) {
		f.report(t, managed, "parrot", message)
		f.awaitStatus(t, managed.Name, policyv1.NonCompliant, message)
		f.managed.patchStatus(t, made, `{"compliant":"NonCompliant"}`)
	}
	answer("NonCompliant; pod a is Pending; first")
	await(t, f.managed, made, func(c *assert.CollectT, o *unstructured.Unstructured) {
		assert.Empty(c, field(o, "status", "compliant"))
	})
	answer("NonCompliant; pod a is Pending; again")

	// A repair shows that the addon has seen the answer, and a second that the pass after the first is over.
	for range 2 {
		f.managed.patch(t, made, `{"spec":{"severity":"high"}}`)
		made = await(t, f.managed, made, func(c *assert.CollectT, o *unstructured.Unstructured) {
			assert.Equal(c, "low", field(o, "spec", "severity"))
		})
	}
	assert.Equal(t, "NonCompliant", field(made, "status", "compliant"))
}

func TestATemplateIsCreatedOnceItsCRDArrives(t *testing.T) {
	f := parallel(t)
	f.place(t, policy("root.late", withDefinition("{apiVersion: %s, kind: Latecomer, metadata: {name: late}}", policyAPI)))
	f.awaitStatus(t, "root.late", policyv1.NonCompliant, "Mapping not found")
	f.define(t, policyv1.Group, "Latecomer", "Namespaced", openSpec)
	await(t, f.managed, object(policyAPI, "Latecomer", ns, "late"), nil)
}

func TestATemplateOutlivesTheReplacementOfItsCRD(t *testing.T) {
	f := parallel(t)
	f.define(t, policyv1.Group, "Redefined", "Namespaced", openSpec)
	managed := f.place(t, policy("root.redefined", withDefinition("{apiVersion: %s, kind: Redefined, metadata: {name: redefined}, spec: {}}", policyAPI)))
	redefined := object(policyAPI, "Redefined", ns, "redefined")
	await(t, f.managed, redefined, nil)

	crd := object("apiextensions.k8s.io/v1", "CustomResourceDefinition", "", "redefineds."+policyv1.Group)
	require.NoError(t, f.managed.Delete(t.Context(), crd))
	f.managed.awaitGone(t, crd)
	f.awaitStatus(t, managed.Name, policyv1.NonCompliant, "Mapping not found")

	f.define(t, policyv1.Group, "Redefined", "Namespaced", checkSpec)
	second := await(t, f.managed, redefined, nil)
	assert.Equal(t, "low", field(second, "spec", "level"))
	require.NoError(t, f.managed.Delete(t.Context(), second))
	assert.NotEqual(t, second.GetUID(), await(t, f.managed, redefined, nil).GetUID(), "the new kind is watched")
	f.report(t, managed, "redefined", "Compliant; checked")
	f.awaitStatus(t, managed.Name, policyv1.Compliant, "checked")
}

const guestAccess = `apiVersion: rbac.authorization.k8s.io/v1
kind: Role
metadata: {name: guests, namespace: ` + ns + `}
rules: [{apiGroups: [example.com], resources: [guests], verbs: ["*"]}]
---
apiVersion: rbac.authorization.k8s.io/v1
kind: RoleBinding
metadata: {name: guests, namespace: ` + ns + `}
roleRef: {apiGroup: rbac.authorization.k8s.io, kind: Role, name: guests}
subjects: [{kind: Group, name: "system:serviceaccounts:` + local.Namespace + `"}]
`

func TestATemplateIsCreatedOnceTheAddonMayReadItsKind(t *testing.T) {
	f := parallel(t)
	f.define(t, "example.com", "Guest", "Namespaced", openSpec)
	f.place(t, policy("root.guest", withDefinition("{apiVersion: example.com/v1, kind: Guest, metadata: {name: guest}}")))
	f.awaitStatus(t, "root.guest", policyv1.NonCompliant, "Failed to get the object in the policy template")
	require.NoError(t, f.managed.cluster.Apply(t.Context(), []byte(guestAccess)))
	await(t, f.managed, object("example.com/v1", "Guest", ns, "guest"), nil)
}

func TestAPolicyWhoseNameIsTooLongForALabelCanBeDeleted(t *testing.T) {
	f := parallel(t)
	f.define(t, "constraints.gatekeeper.sh", "Lengthy", "Cluster", openSpec)
	long := policy("root."+strings.Repeat("x", 63), withDefinition("{apiVersion: constraints.gatekeeper.sh/v1, kind: Lengthy, metadata: {name: lengthy}}"))
	long.Labels = nil
	managed := f.place(t, long)
	f.awaitStatus(t, long.Name, policyv1.NonCompliant, "Failed to create policy template")
	require.NoError(t, f.hub.Delete(t.Context(), long))
	f.managed.awaitGone(t, managed)
}

func TestDuplicateNamesStopTheWholePolicy(t *testing.T) {
	f := parallel(t)
	f.place(t, policy("root.twins", withConfiguration("single"), withConfiguration("twin"), withConfiguration("twin")))
	const unique = "All policy-template names must be unique within a policy"
	f.awaitStatus(t, "root.twins", policyv1.NonCompliant, "", unique, unique)
	assert.False(t, f.managed.has(t, configuration("single")))
}

func TestAnotherPolicysObjectIsNeverTouched(t *testing.T) {
	f := parallel(t)
	f.place(t, policy("root.first", withConfiguration("contested")))
	f.managed.patchStatus(t, await(t, f.managed, configuration("contested"), nil),
		`{"history":[{"lastTimestamp":"2025-03-01T10:00:00.000001Z","message":"Compliant; the first one's"}]}`)
	f.awaitStatus(t, "root.first", policyv1.Compliant, "the first one's")
	before := await(t, f.managed, configuration("contested"), nil)

	f.place(t, policy("root.second", withConfiguration("contested"), withRemediation("enforce")))
	second := f.awaitStatus(t, "root.second", policyv1.NonCompliant, "kind: ConfigurationPolicy name: contested already exists in policy root.first")
	assert.Len(t, second.Status.Details[0].History, 1)

	f.respec(t, policy("root.second", withConfiguration("contested"), withDependency(policyAPI, "Policy", "root.never")))
	f.awaitStatus(t, "root.second", policyv1.Pending, "Pending; ")
	assert.Equal(t, before, await(t, f.managed, configuration("contested"), nil))
}

func TestAHubTemplateErrorDeletesTheObjectButSparesWhatItManages(t *testing.T) {
	f := parallel(t)
	const definition = `{apiVersion: %s, kind: ConfigurationPolicy, spec: {pruneObjectBehavior: DeleteAll, object-templates: []},
  metadata: {name: unresolved, finalizers: [example.com/prune], annotations: {%s}}}`
	f.place(t, policy("root.unresolved", withDefinition(definition, policyAPI, "")))
	await(t, f.managed, configuration("unresolved"), nil)

	f.respec(t, policy("root.unresolved", withDefinition(definition, policyAPI, policyv1.HubTemplatesErrorAnnotation+": no such ConfigMap")))
	f.awaitStatus(t, "root.unresolved", policyv1.NonCompliant, "NonCompliant; template-error; no such ConfigMap")
	deleted := await(t, f.managed, configuration("unresolved"), nil)
	assert.NotNil(t, deleted.GetDeletionTimestamp())
	assert.Equal(t, "None", field(deleted, "spec", "pruneObjectBehavior"))

	f.respec(t, policy("root.unresolved", withDefinition(definition, policyAPI, policyv1.HubTemplatesErrorAnnotation+": no such ConfigMap"),
		withDependency(policyAPI, "Policy", "root.never")))
	f.awaitStatus(t, "root.unresolved", policyv1.Pending, "Pending; Dependencies were not satisfied")
}

func TestThePolicysRemediationWinsUnlessTheTemplateOnlyInforms(t *testing.T) {
	f := parallel(t)
	f.define(t, policyv1.Group, "Check", "Namespaced", checkSpec)
	f.place(t, policy("root.remediation", withCheck("own", "{remediationAction: inform}"), withCheck("only", "{remediationAction: InformOnly}")))
	assert.Equal(t, "inform", field(await(t, f.managed, check("own"), nil), "spec", "remediationAction"))

	f.hub.patch(t, named("root.remediation"), `{"spec":{"remediationAction":"Enforce"},"metadata":{"annotations":{"`+policyv1.ParentPolicyDBIDAnnotation+`":"7"}}}`)
	for name, want := range map[string]string{"own": "Enforce", "only": "inform"} {
		await(t, f.managed, check(name), func(c *assert.CollectT, o *unstructured.Unstructured) {
			assert.Equal(c, "7", o.GetAnnotations()[policyv1.ParentPolicyDBIDAnnotation])
			assert.Equal(c, want, field(o, "spec", "remediationAction"))
		})
	}
	f.managed.awaitNote(t, "root.remediation", "PolicyTemplateSync", "Policy template own created successfully")
	f.managed.awaitNote(t, "root.remediation", "PolicyTemplateSync", "Policy template own was updated successfully")
}

func TestMetadataThatATemplateLosesLeavesItsObjectButOthersStays(t *testing.T) {
	f := parallel(t)
	const definition = "{apiVersion: %s, kind: ConfigurationPolicy, metadata: {name: marked, namespace: elsewhere, %s}, spec: {object-templates: []}}"
	f.place(t, policy("root.marked", withDefinition(definition, policyAPI, "labels: {tier: a}, annotations: {disable-templates: 'true'}")))
	f.managed.patch(t, await(t, f.managed, configuration("marked"), nil), `{"metadata":{"labels":{"backup":"daily"},"annotations":{"note":"mine"}}}`)

	f.respec(t, policy("root.marked", withDefinition(definition, policyAPI, "labels: {}")))
	await(t, f.managed, configuration("marked"), func(c *assert.CollectT, o *unstructured.Unstructured) {
		assert.Equal(c, map[string]string{"note": "mine"}, o.GetAnnotations())
		assert.NotContains(c, o.GetLabels(), "tier")
		assert.Equal(c, "daily", o.GetLabels()["backup"])
	})
}

func TestTheAddonsOwnReportsHaveTheFormOfAControllers(t *testing.T) {
	f := parallel(t)
	long := strings.Repeat("unresolved ", 200) + "at last"
	managed := f.place(t, policy("root.form", withDefinition("{apiVersion: %s, kind: ConfigurationPolicy, metadata: {name: form, annotations: {%s: %s}}}",
		policyAPI, policyv1.HubTemplatesErrorAnnotation, long)))
	f.awaitStatus(t, managed.Name, policyv1.NonCompliant, long)
	f.managed.awaitNote(t, managed.Name, "PolicyTemplateSync", "template-error; "+long)

	events := f.complianceEvents(t, managed, "form")
	require.Len(t, events, 1)
	event := events[0]
	host, err := os.Hostname()
	require.NoError(t, err)
	assert.Regexp(t, `^root\.form\.[0-9a-f]{16}$`, event.Name)
	assert.Equal(t, corev1.Event{
		ObjectMeta: event.ObjectMeta, InvolvedObject: corev1.ObjectReference{APIVersion: policyAPI, Kind: "Policy", Namespace: ns, Name: managed.Name, UID: managed.UID},
		Related: &corev1.ObjectReference{APIVersion: policyAPI, Kind: "ConfigurationPolicy", Namespace: ns, Name: "form"},
		Reason:  "policy: " + ns + "/form", Message: "NonCompliant; template-error; " + long,
		Type: corev1.EventTypeWarning, Action: "ComplianceStateUpdate", Count: 1, FirstTimestamp: event.LastTimestamp, LastTimestamp: event.LastTimestamp,
		Source:              corev1.EventSource{Component: "policy-template-sync", Host: host},
		ReportingController: "policy-template-sync", ReportingInstance: host,
	}, event)
}
