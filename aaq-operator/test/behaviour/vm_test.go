package behaviour_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	kubevirt "kubevirt.io/api/core/v1"

	"github.com/quintet-operators/quintet/aaq-operator/test/build"
)

// standIn is a definition that takes any content. The test plays the part of its controllers.
const standIn = `---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: %[4]s.%[1]s}
spec:
  group: %[1]s
  scope: %[2]s
  names: {kind: %[3]s, plural: %[4]s}
  versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

// define installs stand-ins for some kinds, and returns kubectl's names for them.
func (s space) define(group, scope string, kinds ...string) (names []string) {
	s.t.Helper()
	var definitions []byte
	for _, kind := range kinds {
		plural := strings.TrimSuffix(strings.ToLower(kind), "s") + "s"
		definitions, names = fmt.Appendf(definitions, standIn, group, scope, kind, plural), append(names, "crd/"+plural+"."+group)
	}
	require.NoError(s.t, s.cluster.Apply(s.t.Context(), definitions))
	return names
}

func (s space) defineKubeVirt() {
	s.define("kubevirt.io", "Namespaced", "KubeVirt", "VirtualMachineInstance", "VirtualMachineInstanceMigration")
}

// It runs alone. Once another test has defined KubeVirt's kinds, a pod whose owner is missing is collected as garbage.
func TestAVirtualMachineIsCountedThroughAHotPlugOnceKubeVirtIsInstalled(t *testing.T) {
	s := gated(t)
	vms := quota("vms", "memory/vmi=2Gi,instances/vmi=1,pods=0")
	s.create(vms, build.Pod("early", build.Launcher(&metav1.ObjectMeta{Name: "unseen", UID: "unseen"})))
	s.awaitHeld("early", "waiting for VirtualMachineInstance unseen")

	s.defineKubeVirt()
	vmi := &kubevirt.VirtualMachineInstance{ObjectMeta: metav1.ObjectMeta{Name: "vm"}}
	vmi.Spec.Domain.Memory = &kubevirt.Memory{Guest: new(resource.MustParse("1Gi"))}
	s.eventually(func(c *assert.CollectT) { assert.NoError(c, s.try(vmi)) })
	s.create(build.Pod("source", build.Launcher(vmi)))
	s.awaitUsed("vms", "instances/vmi=1,memory/vmi=1Gi,pods=0")

	var node string
	s.eventually(func(c *assert.CollectT) {
		node = get[corev1.Pod](c, s, "source").Spec.NodeName
		assert.NotEmpty(c, node)
	})
	s.patch(vmi, fmt.Sprintf(`{"spec":{"domain":{"memory":{"guest":"3Gi"}}},"status":{"nodeName":%q,"memory":{"guestRequested":"1Gi"}}}`, node))
	migration := &kubevirt.VirtualMachineInstanceMigration{ObjectMeta: metav1.ObjectMeta{Name: "move"}}
	migration.Spec.VMIName = vmi.Name
	s.eventually(func(c *assert.CollectT) { assert.NoError(c, s.try(migration)) })
	s.create(build.Pod("target", build.Launcher(vmi), build.TargetOf(migration), build.Unscheduled))
	s.awaitHeld("target", "requested: memory/vmi=2Gi, used: memory/vmi=1Gi, limited: memory/vmi=2Gi")

	s.patch(vms, `{"spec":{"hard":{"memory/vmi":"3Gi"}}}`)
	s.awaitReleased("target")
	s.awaitUsed("vms", "instances/vmi=1,memory/vmi=3Gi,pods=0")
}

func TestAShortKeyHoldsAGuestAndAMigrationGoesAheadUnderAFullQuota(t *testing.T) {
	t.Parallel()
	s := gated(t)
	s.defineKubeVirt()
	vms, vmi := quota("vms", "cpu/vmi=1"), &kubevirt.VirtualMachineInstance{ObjectMeta: metav1.ObjectMeta{Name: "vm"}}
	vmi.Spec.Domain.CPU = &kubevirt.CPU{Cores: 4}
	s.eventually(func(c *assert.CollectT) { assert.NoError(c, s.try(vmi)) })
	source := build.Pod("source", build.Launcher(vmi))
	s.create(vms, source)
	s.awaitHeld("source", "requested: cpu/vmi=4")
	s.patch(vms, `{"spec":{"hard":{"cpu/vmi":"4"}}}`)
	s.eventually(func(c *assert.CollectT) {
		source = get[corev1.Pod](c, s, "source")
		assert.NotEmpty(c, source.Spec.NodeName)
	})
	s.patch(vmi, fmt.Sprintf(`{"status":{"nodeName":%q}}`, source.Spec.NodeName))
	s.patch(source, `{"metadata":{"labels":{"kubevirt.io/nodeName":"any"}}}`)
	require.ErrorContains(t, s.tryPatch(source, `{"metadata":{"labels":{"kubevirt.io":null}}}`), "cannot change whether or how it launches")

	migration := &kubevirt.VirtualMachineInstanceMigration{ObjectMeta: metav1.ObjectMeta{Name: "move", UID: "unseen"}}
	s.create(build.Pod("spare", build.Launcher(vmi), build.TargetOf(migration), build.Unscheduled))
	s.awaitHeld("spare", "neither runs VirtualMachineInstance vm nor is the target")
	migration.UID, migration.Spec.VMIName = "", vmi.Name
	s.eventually(func(c *assert.CollectT) { assert.NoError(c, s.try(migration)) })
	s.create(build.Pod("target", build.Launcher(vmi), build.TargetOf(migration), build.Unscheduled))
	s.awaitReleased("target")
	s.awaitUsed("vms", "cpu/vmi=4")
}
