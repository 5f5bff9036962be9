package revision

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	ocv1 "github.com/quintet-operators/quintet/extensions/api/v1"
)

func object(apiVersion, kind, name string, size int) *unstructured.Unstructured {
	return &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": apiVersion, "kind": kind, "data": strings.Repeat("x", size), "status": "dropped",
		"metadata": map[string]any{"name": name, "uid": "dropped"},
	}}
}

func TestObjectsAreCleanedAndSortedIntoPhases(t *testing.T) {
	phases := Phases([]*unstructured.Unstructured{
		object("networking.k8s.io/v1", "Ingress", "i", 0), object("other.example/v1", "Role", "not-rbac", 0),
		object("v1", "Service", "b", 0), object("v1", "Service", "a", 0), object("v1", "ServiceAccount", "s", 0),
	}, map[string]string{"owner": "e"}, ocv1.CollisionProtectionPrevent)

	var got []string
	for _, phase := range phases {
		for _, obj := range phase.Objects {
			got = append(got, phase.Name+"/"+obj.GetName())
		}
	}
	assert.Equal(t, []string{"rbac/s", "deploy/a", "deploy/b", "deploy/not-rbac", "publish/i"}, got)
	stored, err := json.Marshal(phases[0].Objects[0].Object)
	require.NoError(t, err)
	assert.JSONEq(t, `{"apiVersion":"v1","kind":"ServiceAccount","data":"","metadata":{"name":"s","labels":{"owner":"e"}}}`, string(stored))
}

func packed(t *testing.T, objects ...*unstructured.Unstructured) ([]ocv1.ClusterExtensionRevisionObject, map[string]*corev1.Secret) {
	t.Helper()
	rev := &ocv1.ClusterExtensionRevision{}
	secrets, err := pack(rev, Phases(objects, nil, ""), "system")
	require.NoError(t, err)
	byName := map[string]*corev1.Secret{}
	for _, secret := range secrets {
		byName[secret.Name] = secret
	}
	return rev.Spec.Phases[0].Objects, byName
}

func TestLargeRevisionsAreSpreadOverSecretsAndReadBack(t *testing.T) {
	sizes := []int{600 << 10, 600 << 10, 3 << 20}
	entries, secrets := packed(t, object("v1", "ConfigMap", "a", sizes[0]), object("v1", "ConfigMap", "b", sizes[1]), object("v1", "ConfigMap", "c", sizes[2]))

	assert.Len(t, secrets, 2, "the third object is gzipped and fits beside the second")
	for i, entry := range entries {
		data, err := unpack(secrets[entry.Ref.Name], entry.Ref.Key)
		require.NoError(t, err)
		assert.Equal(t, sizes[i], strings.Count(string(data), "x"))
	}
}

func TestABundlesSecretIsNeverInlineAndTamperingIsNoticed(t *testing.T) {
	entries, secrets := packed(t, object("v1", "ConfigMap", "a", 1), object("v1", "Secret", "b", 1))
	assert.NotNil(t, entries[0].Object)
	require.Nil(t, entries[1].Object)

	ref := entries[1].Ref
	for want, tamper := range map[string]func(*corev1.Secret){
		"is not of type":             func(s *corev1.Secret) { s.Type = corev1.SecretTypeOpaque },
		"is not immutable":           func(s *corev1.Secret) { s.Immutable = nil },
		"has no value whose SHA-256": func(s *corev1.Secret) { s.Data[ref.Key] = []byte("{}") },
	} {
		secret := secrets[ref.Name].DeepCopy()
		tamper(secret)
		_, err := unpack(secret, ref.Key)
		assert.ErrorContains(t, err, want)
	}
}

func TestOnlyArchivedRevisionsBeyondTheNewestFiveExpire(t *testing.T) {
	var history History
	for range 8 {
		history = append(history, history.Next(&ocv1.ClusterExtension{}, nil, nil))
		history.Newest().Spec.LifecycleState = ocv1.ClusterExtensionRevisionLifecycleStateArchived
	}
	history[1].Spec.LifecycleState = ocv1.ClusterExtensionRevisionLifecycleStateActive

	assert.Equal(t, History{history[0], history[2]}, history.Expired())
	assert.EqualValues(t, 8, history.Newest().Spec.Revision)
}
