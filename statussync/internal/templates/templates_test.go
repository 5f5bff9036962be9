package templates_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"

	policyv1 "github.com/quintet-operators/quintet/statussync/api/v1"
	"github.com/quintet-operators/quintet/statussync/internal/templates"
)

const (
	configuration      = "apiVersion: policy.open-cluster-management.io/v1, kind: ConfigurationPolicy"
	constraint         = "apiVersion: constraints.gatekeeper.sh/v1, kind: Labels"
	constraintTemplate = "apiVersion: templates.gatekeeper.sh/v1, kind: ConstraintTemplate"
)

func parse[T any](t *testing.T, text string) T {
	var value T
	require.NoError(t, yaml.Unmarshal([]byte("{"+text+"}"), &value))
	return value
}

func policy(t *testing.T, spec string) *policyv1.Policy {
	return &policyv1.Policy{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "p", UID: "uid"}, Spec: parse[policyv1.PolicySpec](t, spec)}
}

func object(t *testing.T, text string) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: parse[map[string]any](t, text)}
}

func TestDecodeNamesEachFault(t *testing.T) {
	const dependency = "{apiVersion: v1, kind: K, name: d, compliance: "
	for entry, want := range map[string][2]string{
		"objectDefinition: {metadata: {name: t}}":                                        {"template-0", "Failed to decode policy template with err: "},
		"objectDefinition: {kind: K, metadata: {name: t}}":                               {"template-0", "apiVersion is missing"},
		"objectDefinition: {" + configuration + ", metadata: {name: t, labels: {a: 1}}}": {"template-0", ".metadata.labels"},
		"objectDefinition: {" + configuration + "}":                                      {"template-0", "Failed to parse or get name from policy template at index 0"},
		"objectDefinition: {" + configuration + ", metadata: {name: t}}, extraDependencies: [" + dependency + "Pending}]": {
			"t", "Failed to decode policy template with err: dependency on d has conflicting compliance states",
		},
	} {
		got := templates.Decode(policy(t, "dependencies: ["+dependency+"Compliant}], policy-templates: [{"+entry+"}]"))[0]
		assert.Equal(t, want[0], got.Name, entry)
		require.NotNil(t, got.Fault, entry)
		assert.Contains(t, got.Fault.Text, want[1], entry)
	}
}

func TestRemediation(t *testing.T) {
	for _, c := range []struct{ parent, kind, spec, want string }{
		{"Enforce", configuration, "remediationAction: inform", "remediationAction: Enforce"},
		{"inform", configuration, "", "remediationAction: inform"},
		{"", configuration, "remediationAction: enforce", "remediationAction: enforce"},
		{"enforce", configuration, "remediationAction: InformOnly", "remediationAction: inform"},
		{"", configuration, "remediationAction: informonly", "remediationAction: inform"},
		{"Enforce", constraint, "", "enforcementAction: deny"},
		{"inform", constraint, "enforcementAction: deny", "enforcementAction: warn"},
		{"", constraint, "enforcementAction: dryrun", "enforcementAction: dryrun"},
		{"enforce", constraintTemplate, "", ""},
	} {
		got := templates.Render(policy(t, `remediationAction: "`+c.parent+`"`), object(t, c.kind+", spec: {"+c.spec+"}"), true)
		assert.Equal(t, parse[map[string]any](t, c.want), got.Object["spec"], "%+v", c)
	}
}

func TestAConstraintWithoutASpecOnlyWarnsUnderInform(t *testing.T) {
	got := templates.Render(policy(t, "remediationAction: inform"), object(t, constraint), false)
	assert.Equal(t, map[string]any{"enforcementAction": "warn"}, got.Object["spec"])
}

func TestThePolicysOwnContradictionIsEachTemplatesFault(t *testing.T) {
	const dependency = "{apiVersion: v1, kind: K, name: d, compliance: "
	got := templates.Decode(policy(t, "dependencies: ["+dependency+"Compliant}, "+dependency+"NonCompliant}], "+
		"policy-templates: [{objectDefinition: {"+configuration+", metadata: {name: t}}}]"))[0]
	require.NotNil(t, got.Fault)
	assert.Contains(t, got.Fault.Text, "dependency on d has conflicting compliance states")
}

func TestDependencies(t *testing.T) {
	for _, c := range []struct {
		kind, status string // A status of "-" means no object.
		want         policyv1.ComplianceState
		met          bool
	}{
		{configuration, "compliant: Compliant", policyv1.Compliant, true},
		{configuration, "compliant: Pending", policyv1.NonCompliant, false},
		{configuration, "-", policyv1.NonCompliant, false},
		{constraintTemplate, "", policyv1.Compliant, true},
		{constraintTemplate, "-", policyv1.NonCompliant, true},
		{constraint, "totalViolations: 0", policyv1.Compliant, true},
		{constraint, "totalViolations: 2", policyv1.NonCompliant, true},
		{constraint, "", policyv1.Compliant, false},
	} {
		var target *unstructured.Unstructured
		if c.status != "-" {
			target = object(t, c.kind+", status: {"+c.status+"}")
		}
		dependency := templates.Dependency{Target: templates.Target{GroupVersionKind: object(t, c.kind).GroupVersionKind()}, Want: c.want}
		assert.Equal(t, c.met, dependency.MetBy(target), "%+v", c)
	}
}

func TestNext(t *testing.T) {
	p := policy(t, "policy-templates: [{objectDefinition: {"+configuration+", metadata: {name: t}, spec: {items: [{}], note: null}}}]")
	specSchema := parse[apiextensionsv1.JSONSchemaProps](t, `properties: {
		note: {type: string}, items: {items: {properties: {recreate: {default: None}}}},
		config: {default: {}, properties: {retries: {default: 3}}}}`)
	type change = func(*templates.Situation)
	absent := func(s *templates.Situation) { s.Existing = nil }
	waiting := func(s *templates.Situation) {
		s.Unmet = []templates.Dependency{{Target: templates.Target{GroupVersionKind: schema.GroupVersionKind{Kind: "K"}, Name: "d"}}}
	}
	hubError := func(s *templates.Situation) {
		s.Template.Object.SetAnnotations(map[string]string{policyv1.HubTemplatesErrorAnnotation: "unresolved"})
	}
	ownedBy := func(apiVersion, kind, name string) change {
		return func(s *templates.Situation) {
			s.Existing.SetOwnerReferences([]metav1.OwnerReference{{APIVersion: apiVersion, Kind: kind, Name: name}})
		}
	}
	foreign := ownedBy(policyv1.GroupVersion.String(), "Policy", "other")
	const pending = "Dependencies were not satisfied: 1 is still pending (K d)"

	for name, c := range map[string]struct {
		changes []change
		action  templates.Action
		says    string
	}{
		"defaults are no drift":    {nil, templates.Keep, ""},
		"extra annotation neither": {[]change{func(s *templates.Situation) { s.Existing.SetAnnotations(map[string]string{"a": "b"}) }}, templates.Keep, ""},
		"absent":                   {[]change{absent}, templates.Create, ""},
		"edited":                   {[]change{func(s *templates.Situation) { s.Existing.Object["spec"] = map[string]any{} }}, templates.Update, ""},
		"owner stripped":           {[]change{func(s *templates.Situation) { s.Existing.SetOwnerReferences(nil) }}, templates.Update, ""},
		"another policy's":         {[]change{foreign}, templates.Leave, "already exists in policy other"},
		"a namesake's":             {[]change{ownedBy("kyverno.io/v1", "Policy", "p")}, templates.Leave, "already exists outside of a Policy"},
		"waiting":                  {[]change{waiting}, templates.Delete, "Pending; " + pending},
		"waiting and absent":       {[]change{waiting, absent}, templates.Leave, pending},
		"waiting and foreign":      {[]change{waiting, foreign}, templates.Leave, pending},
		"waiting outranks the hub": {[]change{waiting, hubError}, templates.Delete, pending},
		"hub error":                {[]change{hubError}, templates.Abandon, "NonCompliant; template-error; unresolved"},
		"hub error and foreign":    {[]change{hubError, foreign}, templates.Leave, "unresolved"},
		"ignorePending": {
			[]change{waiting, func(s *templates.Situation) { s.Template.IgnorePending = true }},
			templates.Delete, "Compliant; " + pending + " but ignorePending is true",
		},
	} {
		s := templates.Situation{Policy: p, Template: templates.Decode(p)[0], Namespaced: true, SpecSchema: &specSchema}
		s.Existing = templates.Render(p, s.Template.Object, true)
		s.Existing.Object["spec"] = parse[map[string]any](t, "items: [{recreate: None}], config: {retries: 3}")
		for _, apply := range c.changes {
			apply(&s)
		}
		step := templates.Next(s)
		says := step.Waiting
		if step.Fault != nil {
			says = step.Fault.Message()
		}
		assert.Equal(t, c.action, step.Action, name)
		assert.Contains(t, says, c.says, name)
		assert.Equal(t, c.says == "", says == "", name)
	}
}

func TestAClusterScopedObjectOfAnotherHostedAddonIsNotOurs(t *testing.T) {
	made := templates.Render(policy(t, ""), object(t, constraint), false)
	assert.Equal(t, "p", templates.Owner(made, "ns"))
	assert.Empty(t, templates.Owner(made, "another"))
}

func TestBothKindsOfObjectTemplatesAreExplained(t *testing.T) {
	both := object(t, configuration+", metadata: {name: t}, spec: {object-templates: [], object-templates-raw: x}")
	assert.Equal(t, &templates.Fault{
		Cause: templates.FormatError,
		Text: `Failed to create policy template: ConfigurationPolicy.policy.open-cluster-management.io "t" is invalid: ` +
			"spec may only contain one of object-templates and object-templates-raw",
	}, templates.CreateRefused(both, apierrors.NewInvalid(schema.GroupKind{}, "t", nil)))
}

func TestOnlyARefusalThatTheTemplateCausesIsFinal(t *testing.T) {
	invalid := func(message string) error {
		return &apierrors.StatusError{ErrStatus: metav1.Status{Reason: metav1.StatusReasonInvalid, Message: message}}
	}
	for err, want := range map[error]templates.Cause{
		invalid(`Check "t" is invalid: spec.level: Unsupported value`):                                               templates.FormatError,
		invalid(`admission webhook "freeze" denied the request: not today`):                                          templates.CreateError,
		invalid(`checks "t" is forbidden: ValidatingAdmissionPolicy 'a' with binding 'b' denied request: not today`): templates.CreateError,

		apierrors.NewBadRequest(`strict decoding error: unknown field "spec.colour"`):       templates.FormatError,
		apierrors.NewBadRequest(`admission webhook "freeze" denied the request: not today`): templates.CreateError,
		apierrors.NewForbidden(schema.GroupResource{}, "t", nil):                            templates.CreateError,
	} {
		assert.Equal(t, want, templates.CreateRefused(object(t, configuration), err).Cause, err)
	}
}

func TestAFaultDoesNotQuoteItsTemplate(t *testing.T) {
	fault := templates.Decode(policy(t, "policy-templates: [{objectDefinition: {data: {password: hunter2}}}]"))[0].Fault
	assert.Equal(t, "Failed to decode policy template with err: Object 'Kind' is missing", fault.Text)
}
